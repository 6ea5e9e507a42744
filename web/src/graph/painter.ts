// Draws the visible rows of a graph. The cost follows the pixels, not the size of the graph: a node
// too narrow to see is skipped with all below it.

import { type ColorMode, changeColor, dimmedColor, frameColor, neutralColor } from "./colors";
import type { Graph } from "./graph";

export const ROW_HEIGHT = 20;
export const NARROWEST = 0.4;
const FONT = "11.5px ui-monospace, SFMono-Regular, Menlo, Consolas, monospace";
const PADDING = 4;

export interface Scene {
  graph: Graph;
  /** The node that takes the whole width. */
  zoom: number;
  color: ColorMode;
  /** By frame; where given, all others are dimmed. */
  matches?: boolean[];
  /** Draws the root at the bottom, for callers. */
  upward: boolean;
  width: number;
  rows: number;
}

export interface Box {
  x: number;
  y: number;
  width: number;
}

export function boxOf({ graph, zoom, width, rows, upward }: Scene, id: number): Box {
  const y = (upward ? rows - 1 - graph.depth[id] : graph.depth[id]) * ROW_HEIGHT;
  if (graph.depth[id] <= graph.depth[zoom]) return { x: 0, y, width };
  const scale = width / graph.weight[zoom];
  return { x: (graph.start[id] - graph.start[zoom]) * scale, y, width: graph.weight[id] * scale };
}

export function isVisible({ graph, zoom, width }: Omit<Scene, "rows">, id: number): boolean {
  return graph.weight[id] > 0 && graph.weight[id] * width >= NARROWEST * graph.weight[zoom];
}

export function countRows(scene: Omit<Scene, "rows">): number {
  const { graph, zoom } = scene;
  let deepest = graph.depth[zoom];
  graph.walk(zoom, (id) => {
    if (!isVisible(scene, id)) return false;
    deepest = Math.max(deepest, graph.depth[id]);
    return true;
  });
  return deepest + 1;
}

/** The node at a point, or -1. */
export function nodeAt(scene: Scene, x: number, y: number): number {
  const { graph, zoom } = scene;
  const row = Math.floor(y / ROW_HEIGHT);
  const depth = scene.upward ? scene.rows - 1 - row : row;
  if (depth < 0) return -1;
  if (depth <= graph.depth[zoom]) return depth ? graph.path(zoom)[depth - 1] : 0;

  const at = graph.start[zoom] + (x / scene.width) * graph.weight[zoom];
  let id: number | undefined = zoom;
  while (id !== undefined && graph.depth[id] < depth) {
    id = graph.children(id).find((child) => at < graph.start[child] + graph.weight[child]);
  }
  return id !== undefined && isVisible(scene, id) ? id : -1;
}

/** Drops a Go import path before it cuts anything else. */
function shorten(label: string, room: number): string {
  const short = label.length > room ? label.replace(/^[^\s(<[]*\//, "") : label;
  return short.length > room ? `${short.slice(0, room - 1)}…` : short;
}

export class Painter {
  private colors: string[] = [];
  private colorsFor: unknown[] = [];

  constructor(private readonly canvas: HTMLCanvasElement) {}

  private fill({ graph, color, matches }: Scene, id: number, dark: boolean): string {
    const frame = graph.nodes.frame[id];
    if (matches && !matches[frame]) return dimmedColor(dark);
    if (graph.isComparison) {
      const [before, after] = [graph.baseTotal(id), graph.total(id)];
      return changeColor((after - before) / Math.max(after, before), dark);
    }
    this.colors[frame] ??= id ? frameColor(graph.frame(id), color, dark) : neutralColor(dark);
    return this.colors[frame];
  }

  private prepare(scene: Scene, height: number, dark: boolean): CanvasRenderingContext2D | null {
    const colorsFor = [scene.graph, scene.color, dark];
    if (colorsFor.some((part, i) => part !== this.colorsFor[i])) this.colors = [];
    this.colorsFor = colorsFor;

    const { canvas } = this;
    const pixels = [scene.width, height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== pixels[0]) canvas.width = pixels[0];
    // A new bitmap costs as much as the drawing, so one that is too tall is kept, and cropped by CSS.
    if (canvas.height < pixels[1]) canvas.height = pixels[1];
    canvas.style.height = `${height}px`;
    const context = canvas.getContext("2d");
    context?.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context?.clearRect(0, 0, scene.width, height);
    return context;
  }

  /** Draws `height` pixels of the scene, from `top` down. */
  paint(scene: Scene, top: number, height: number, dark: boolean): void {
    const context = this.prepare(scene, height, dark);
    if (!context) return;
    context.font = FONT;
    context.textBaseline = "middle";
    const characterWidth = context.measureText("m").width;
    const { graph, zoom, matches } = scene;
    const [ink, faintInk] = dark ? ["#f5f3f0", "#8a8580"] : ["#1f1b17", "#8a8580"];

    // Whole pixels are sharper, and need no blending.
    const ratio = devicePixelRatio;
    const snap = (x: number) => Math.round(x * ratio) / ratio;

    const draw = (id: number): boolean => {
      if (!isVisible(scene, id)) return false;
      const box = boxOf(scene, id);
      const y = box.y - top;
      if (y >= height || y <= -ROW_HEIGHT) return y >= height === scene.upward;
      const left = snap(box.x);
      const width = snap(box.x + box.width) - left;
      if (!width) return false;
      context.fillStyle = this.fill(scene, id, dark);
      context.fillRect(left, y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1);

      const room = Math.floor((box.width - 2 * PADDING) / characterWidth);
      if (room >= 3) {
        context.fillStyle = matches && !matches[graph.nodes.frame[id]] ? faintInk : ink;
        context.fillText(
          shorten(graph.label(id), room),
          box.x + PADDING,
          y + ROW_HEIGHT / 2,
          box.width - PADDING,
        );
      }
      return true;
    };

    context.globalAlpha = 0.55;
    for (const id of [0, ...graph.path(zoom)].slice(0, -1)) draw(id);
    context.globalAlpha = 1;
    graph.walk(zoom, draw);
  }
}
