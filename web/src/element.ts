// <kiln-flamegraph query='{service="web"}'>: a live flame graph for anyone's page.

import { subscribe } from "./api/live";
import type { GraphAnswer } from "./api/types";
import { FlameView } from "./graph/flame_view";
import { Graph } from "./graph/graph";
import { zoomedNode } from "./graph/node_key";
import { element } from "./graph/tooltip";
import { formatShare, formatValue } from "./graph/units";
import flameCss from "./styles/flame.css";

const SCRIPT_URL = (document.currentScript as HTMLScriptElement | null)?.src ?? location.href;

const sheet = new CSSStyleSheet();
sheet.replaceSync(`${flameCss}
  :host { display: block; }
  .bar { display: flex; flex-wrap: wrap; align-items: center; gap: 6px 12px; margin-bottom: 6px;
    font: 12px system-ui, sans-serif; }
  .status { flex: 1 1 200px; overflow-wrap: anywhere; opacity: 0.75; }
  input { width: 180px; padding: 3px 8px; border: 1px solid #8888; border-radius: 6px;
    background: none; color: inherit; font: inherit; }
  input::placeholder { color: inherit; opacity: 0.6; }
  [data-stale] { opacity: 0.45; }`);

/** The attributes that say which samples are shown. */
const SELECTING = ["collector", "query", "type", "window"];

class FlameGraphElement extends HTMLElement {
  static observedAttributes = [...SELECTING, "token", "color", "search"];

  private readonly shadow = this.attachShadow({ mode: "open" });
  private readonly status = element("div", "status");
  private readonly matched = element("output", "matched");
  private readonly search = element("input", "");
  private view?: FlameView;
  private graph?: Graph;
  private zoom = "";
  private stop?: () => void;

  connectedCallback(): void {
    const { search } = this;
    Object.assign(search, { type: "search", ariaLabel: "Search", placeholder: "Search" });
    search.oninput = () => this.draw();
    this.view = new FlameView((key) => {
      this.zoom = key;
      this.draw();
    });
    this.shadow.adoptedStyleSheets = [sheet];
    const bar = element("div", "bar", this.status, this.matched, search);
    this.shadow.replaceChildren(bar, this.view.root);
    this.start();
  }

  disconnectedCallback(): void {
    this.stop?.();
    this.view?.dispose();
    this.view = undefined;
  }

  attributeChangedCallback(name: string, before: string | null, value: string | null): void {
    if (value === before) return;
    if (name === "search") this.search.value = value ?? "";
    if (SELECTING.includes(name)) [this.graph, this.zoom] = [undefined, ""];
    if (this.view && (name === "token" || SELECTING.includes(name))) this.start();
    else this.draw();
  }

  private option(name: string, otherwise: string): string {
    return this.getAttribute(name) || otherwise;
  }

  private draw(): void {
    const { view, graph, zoom } = this;
    if (!view) return;
    view.root.hidden = !graph?.weight[0];
    this.matched.value = "";
    if (!graph?.weight[0]) return;
    const color = this.getAttribute("color") === "kind" ? "kind" : "package";
    const matches = this.search.value ? graph.matching([this.search.value]) : undefined;
    const share = matches && graph.matchedShare(zoomedNode(graph, zoom), matches);
    if (share !== undefined) this.matched.value = `${formatShare(share)} matched`;
    view.show({ graph, zoom, color, matches });
  }

  /** Any graph is faded, unless it is `current`. */
  private say(text: string, current = false): void {
    this.status.replaceChildren(text);
    this.view?.root.toggleAttribute("data-stale", !current);
  }

  private start(): void {
    const query = this.option("query", "{}");
    const window = this.option("window", "60s");
    const collector = this.getAttribute("collector")?.replace(/\/?$/, "/");
    this.say("Connecting…");
    this.draw();
    this.stop?.();
    this.stop = subscribe<GraphAnswer>({
      base: collector ? new URL(collector, location.href).href : SCRIPT_URL,
      members: { query, window, type: this.option("type", "cpu") },
      token: () => this.option("token", ""),
      onUpdate: (answer) => {
        const total = `${formatValue(answer.total, answer.unit)} of ${answer.type} in ${window}`;
        this.say([query, total, ...answer.warnings].join(" · "), true);
        this.graph = new Graph(answer);
        this.draw();
      },
      onStale: () => this.say("Stale: the collector has stopped sending."),
      onInterrupted: (opened) =>
        this.say(
          opened
            ? "Reconnecting…"
            : "Cannot connect: check that the collector allows this page's origin.",
        ),
      onRefused: (_, message) => {
        this.say(message);
        this.graph = undefined;
        this.draw();
      },
    });
  }
}

if (!customElements.get("kiln-flamegraph")) {
  customElements.define("kiln-flamegraph", FlameGraphElement);
}
