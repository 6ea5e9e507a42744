// What a frame's tooltip says. Names are other people's text, so they go in only as text.

import { functionOf, type Graph, shortPlace } from "./graph";
import { formatChange, formatShare, formatValue } from "./units";

export function element<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  className: string,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[K] {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function figures(graph: Graph, id: number): [name: string, value: string, share: string][] {
  const { unit } = graph.answer;
  const total = graph.total(id);
  if (graph.isComparison) {
    const base = graph.baseTotal(id);
    const relative = base ? formatChange(total / base - 1, "share") : "new";
    return [
      ["Base", formatValue(base, unit), ""],
      ["New", formatValue(total, unit), ""],
      ["Change", formatChange(total - base, unit), relative],
    ];
  }
  const row = (name: string, value: number): [string, string, string] => [
    name,
    formatValue(value, unit),
    formatShare(value / graph.total(0)),
  ];
  const folded = graph.nodes.folded?.[id];
  const rows = [row("Total", total), row("Self", graph.self(id))];
  return folded ? [...rows, row("Zoom to see", folded)] : rows;
}

export function describeNode(graph: Graph, id: number): HTMLElement[] {
  const { kind } = graph.frame(id);
  const place = [kind, shortPlace(graph.frame(id))].filter(Boolean).join(" · ");
  const cells = figures(graph, id).flatMap((row) => row.map((text) => element("span", "", text)));
  return [
    element("div", "flame-tip-name", functionOf(graph.frame(id))),
    element("div", "flame-tip-place", id ? place : ""),
    element("div", "flame-tip-figures", ...cells),
  ];
}
