// The flame graph as a piece of a page: scrolling, pointer and keyboard. It uses no framework, so
// that the app, an exported page and <kiln-flamegraph> share it. Its owner keeps the zoom.

import type { ColorMode } from "./colors";
import type { Graph } from "./graph";
import { findNode, nodeKey, zoomedNode } from "./node_key";
import { boxOf, countRows, isVisible, nodeAt, Painter, ROW_HEIGHT, type Scene } from "./painter";
import { describeNode, element } from "./tooltip";

export interface FlameOptions {
  graph: Graph;
  /** A node's key; the root if the graph lacks it. */
  zoom: string;
  color: ColorMode;
  matches?: boolean[];
  upward?: boolean;
}

/** Fired on the window when the page changes between light and dark. */
export const THEME_CHANGED = "kiln-theme";

const pixel = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

/** Light text means a dark page, whoever's page it is. Painting a colour reads any notation. */
export function isDark(target: Element): boolean {
  if (!pixel) return false;
  pixel.clearRect(0, 0, 1, 1);
  pixel.fillStyle = getComputedStyle(target).color;
  pixel.fillRect(0, 0, 1, 1);
  const [red, green, blue] = pixel.getImageData(0, 0, 1, 1).data;
  return red + green + blue > 384;
}

export function onThemeChange(listener: () => void, signal: AbortSignal): void {
  addEventListener(THEME_CHANGED, listener, { signal });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", listener, { signal });
}

export class FlameView {
  private readonly canvas = element("canvas", "");
  private readonly outline = element("div", "flame-outline");
  private readonly content = element("div", "flame-content", this.canvas, this.outline);
  private readonly tip = element("div", "flame-tip");
  readonly root = element("div", "flame", this.content, this.tip);

  private readonly painter = new Painter(this.canvas);
  private readonly resizes = new ResizeObserver(() => requestAnimationFrame(() => this.resized()));
  private readonly lifetime = new AbortController();
  private options?: FlameOptions;
  private scene?: Scene;
  private pointer?: { clientX: number; clientY: number };
  /** The key of the node that the keyboard is on; a key outlives a live update. */
  private cursor?: string;

  constructor(private readonly onZoom: (key: string) => void) {
    const { root } = this;
    root.tabIndex = 0;
    root.role = "application";
    root.ariaLabel = "Flame graph. Arrow keys move, Enter zooms in and Escape zooms out.";
    this.tip.role = "status";
    root.onscroll = () => this.paint();
    root.onkeydown = (event) => this.press(event);
    root.onblur = () => this.pointAt(this.pointer);
    this.content.onpointermove = (event) => this.pointAt(event);
    this.content.onpointerleave = () => this.pointAt(undefined);
    this.content.onclick = (event) => {
      this.pointAt(event);
      this.zoomTo(this.current());
    };
    this.resizes.observe(root);
    onThemeChange(() => this.paint(), this.lifetime.signal);
    this.annotate();
  }

  dispose(): void {
    this.resizes.disconnect();
    this.lifetime.abort();
  }

  show(options: FlameOptions): void {
    const moved = options.zoom !== this.options?.zoom;
    this.options = options;
    const { graph, color, matches, upward = false } = options;
    const zoom = zoomedNode(graph, options.zoom);
    const scene = { graph, zoom, color, matches, upward, width: this.root.clientWidth };
    this.scene = { ...scene, rows: countRows(scene) };
    this.content.style.height = `${this.scene.rows * ROW_HEIGHT}px`;
    if (moved) {
      const above = boxOf(this.scene, zoom).y - 3 * ROW_HEIGHT;
      this.root.scrollTop = upward ? this.root.scrollHeight : above;
    }
    this.paint();
  }

  private resized(): void {
    const height = this.paintedHeight();
    const changed =
      this.root.clientWidth !== this.scene?.width || height !== this.canvas.clientHeight;
    if (this.options && changed) this.show(this.options);
  }

  private paintedHeight(): number {
    return Math.min(this.root.clientHeight, (this.scene?.rows ?? 0) * ROW_HEIGHT);
  }

  private paint(): void {
    if (!this.scene) return;
    this.painter.paint(this.scene, this.root.scrollTop, this.paintedHeight(), isDark(this.root));
    this.annotate();
  }

  private pointAt(pointer: typeof this.pointer): void {
    this.pointer = pointer;
    this.cursor = undefined;
    this.annotate();
  }

  /** The node under the keyboard's cursor or the pointer, or -1. */
  private current(): number {
    if (!this.scene) return -1;
    if (this.cursor !== undefined) return findNode(this.scene.graph, this.cursor);
    if (!this.pointer) return -1;
    const { left, top } = this.content.getBoundingClientRect();
    return nodeAt(this.scene, this.pointer.clientX - left, this.pointer.clientY - top);
  }

  private zoomTo(id: number): void {
    if (this.scene && id >= 0 && id !== this.scene.zoom) this.onZoom(nodeKey(this.scene.graph, id));
  }

  /** Puts the outline and the tooltip on the current node. */
  private annotate(): void {
    const { scene, outline, tip } = this;
    const id = this.current();
    outline.hidden = tip.hidden = id < 0;
    this.content.style.cursor = id < 0 ? "" : "pointer";
    if (!scene || id < 0) return;

    const box = boxOf(scene, id);
    outline.style.translate = `${box.x}px ${box.y}px`;
    outline.style.width = `${Math.max(box.width - 1, 2)}px`;
    tip.replaceChildren(...describeNode(scene.graph, id));

    const frame = outline.getBoundingClientRect();
    const x = this.cursor === undefined && this.pointer ? this.pointer.clientX + 12 : frame.left;
    const fitsBelow = frame.bottom + 8 + tip.offsetHeight < innerHeight;
    const y = fitsBelow ? frame.bottom + 8 : frame.top - 8 - tip.offsetHeight;
    tip.style.translate = `${Math.max(Math.min(x, innerWidth - tip.offsetWidth - 20), 0)}px ${y}px`;
  }

  /** Where an arrow key leads: to the caller, the widest callee, or a neighbour in the row. */
  private neighbour(scene: Scene, id: number, key: string): number | undefined {
    const { graph, zoom } = scene;
    if (key === (scene.upward ? "ArrowDown" : "ArrowUp"))
      return Math.max(graph.nodes.parent[id], 0);
    if (key === "ArrowUp" || key === "ArrowDown") {
      if (graph.depth[id] < graph.depth[zoom]) return graph.path(zoom)[graph.depth[id]];
      const callees = [...graph.children(id)].filter((child) => isVisible(scene, child));
      return callees.sort((a, b) => graph.weight[b] - graph.weight[a])[0];
    }
    const row: number[] = [];
    graph.walk(zoom, (other) => {
      if (graph.depth[other] === graph.depth[id] && isVisible(scene, other)) row.push(other);
      return graph.depth[other] < graph.depth[id];
    });
    row.sort((a, b) => graph.start[a] - graph.start[b]);
    return row[row.indexOf(id) + (key === "ArrowRight" ? 1 : -1)];
  }

  private press(event: KeyboardEvent): void {
    const { scene } = this;
    if (!scene || event.altKey || event.metaKey || event.ctrlKey) return;
    const at = this.current() < 0 ? scene.zoom : this.current();
    if (event.key.startsWith("Arrow")) {
      this.cursor = nodeKey(scene.graph, this.neighbour(scene, at, event.key) ?? at);
      this.annotate();
      this.outline.scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter") {
      this.zoomTo(at);
    } else if (event.key === "Backspace") {
      this.zoomTo(scene.graph.nodes.parent[scene.zoom]);
    } else if (event.key === "Escape") {
      this.zoomTo(0);
    } else {
      return;
    }
    event.preventDefault();
  }
}
