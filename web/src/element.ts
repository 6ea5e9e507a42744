// <kiln-flamegraph query='{service="web"}'>: a live flame graph for anyone's page.

import { subscribe } from "./api/live";
import type { GraphAnswer } from "./api/types";
import { FlameView } from "./graph/flame_view";
import { Graph } from "./graph/graph";
import { element } from "./graph/tooltip";
import { formatValue } from "./graph/units";
import flameCss from "./styles/flame.css";

const SCRIPT_URL = (document.currentScript as HTMLScriptElement | null)?.src ?? location.href;

const sheet = new CSSStyleSheet();
sheet.replaceSync(`${flameCss}
  :host { display: block; }
  .status { margin-bottom: 6px; font: 12px system-ui, sans-serif; opacity: 0.75; }`);

class FlameGraphElement extends HTMLElement {
  static observedAttributes = ["collector", "query", "type", "window", "color", "token"];

  private readonly shadow = this.attachShadow({ mode: "open" });
  private readonly status = element("div", "status");
  private view?: FlameView;
  private graph?: Graph;
  private zoom = "";
  private stop?: () => void;

  connectedCallback(): void {
    this.view = new FlameView((key) => {
      this.zoom = key;
      this.draw();
    });
    this.shadow.adoptedStyleSheets = [sheet];
    this.shadow.replaceChildren(this.status, this.view.root);
    this.start();
  }

  disconnectedCallback(): void {
    this.stop?.();
    this.view?.dispose();
    this.view = undefined;
  }

  attributeChangedCallback(): void {
    if (this.view) this.start();
  }

  private option(name: string, otherwise: string): string {
    return this.getAttribute(name) || otherwise;
  }

  private draw(): void {
    const color = this.getAttribute("color") === "kind" ? "kind" : "package";
    if (this.graph) this.view?.show({ graph: this.graph, zoom: this.zoom, color });
  }

  private start(): void {
    const query = this.option("query", "{}");
    const window = this.option("window", "60s");
    const collector = this.getAttribute("collector")?.replace(/\/?$/, "/");
    const say = (text: string) => this.status.replaceChildren(text);
    say("Connecting…");
    this.stop?.();
    this.stop = subscribe<GraphAnswer>({
      base: collector ? new URL(collector, location.href).href : SCRIPT_URL,
      members: { query, window, type: this.option("type", "cpu") },
      token: () => this.option("token", ""),
      onUpdate: (answer) => {
        const total = `${formatValue(answer.total, answer.unit)} of ${answer.type} in ${window}`;
        say([query, total, ...answer.warnings].join(" · "));
        this.graph = new Graph(answer);
        this.draw();
      },
      onInterrupted: (opened) =>
        say(
          opened
            ? "Reconnecting…"
            : "Cannot connect: check that the collector allows this page's origin.",
        ),
      onRefused: (_, message) => say(message),
    });
  }
}

if (!customElements.get("kiln-flamegraph")) {
  customElements.define("kiln-flamegraph", FlameGraphElement);
}
