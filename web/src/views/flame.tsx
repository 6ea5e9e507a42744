// The flame graph and what goes round it. These views get their data from their owner, so an
// exported page shares them.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { type ColorMode, changeColor, hueColor, KIND_HUES } from "../graph/colors";
import { type FlameOptions, FlameView } from "../graph/flame_view";
import { functionOf, type Graph } from "../graph/graph";
import { zoomedNode } from "../graph/node_key";
import { formatShare, formatValue } from "../graph/units";

function Canvas({ onZoom, ...options }: FlameOptions & { onZoom: (key: string) => void }) {
  const host = useRef<HTMLDivElement>(null);
  const zoom = useRef(onZoom);
  zoom.current = onZoom;
  const view = useMemo(() => new FlameView((key) => zoom.current(key)), []);
  useLayoutEffect(() => {
    host.current?.append(view.root);
    return () => view.dispose();
  }, []);
  useLayoutEffect(
    () => view.show(options),
    [options.graph, options.zoom, options.color, options.matches],
  );
  return <div ref={host} />;
}

function Legend({ graph, color }: { graph: Graph; color: ColorMode }) {
  const kinds = new Set(graph.answer.frames.map(({ kind }) => kind));
  const entries: [string, (dark: boolean) => string][] = graph.isComparison
    ? [
        ["less than base", (dark) => changeColor(-0.8, dark)],
        ["same", (dark) => changeColor(0, dark)],
        ["more", (dark) => changeColor(0.8, dark)],
      ]
    : Object.entries(KIND_HUES)
        .filter(([kind]) => kinds.has(kind) && (color === "kind" || kind === "kernel"))
        .map(([kind, hue]) => [kind, (dark) => hueColor(hue, dark)]);
  return (
    <span class="legend">
      {entries.map(([name, fill]) => (
        <span class="entry faint" key={name}>
          <span
            class="swatch"
            style={{ background: `light-dark(${fill(false)}, ${fill(true)})` }}
          />
          {name}
        </span>
      ))}
    </span>
  );
}

interface Props {
  graph: Graph;
  zoom: string;
  onZoom: (key: string) => void;
  color: string;
  /** Frames that hold none of these are dimmed. */
  patterns: string[];
  upward?: boolean;
  /** Buttons for the function that is zoomed to. */
  actions?: (name: string) => ComponentChildren;
}

export function Flame({ graph, zoom, onZoom, patterns, upward, actions, ...props }: Props) {
  const color = props.color === "kind" ? "kind" : "package";
  const texts = patterns.filter(Boolean);
  const matches = useMemo(
    () => (texts.length ? graph.matching(texts) : undefined),
    [graph, JSON.stringify(texts)],
  );
  const node = zoomedNode(graph, zoom);
  const matched = useMemo(() => matches && graph.matchedShare(node, matches), [matches, node]);
  const { unit } = graph.answer;
  if (!graph.weight[0]) return <p class="empty">No samples.</p>;

  return (
    <>
      <div class="flame-bar">
        {node > 0 && (
          <code class="zoomed" title={graph.label(node)}>
            {graph.label(node)}
          </code>
        )}
        <output aria-label="Total">
          {graph.isComparison && `${formatValue(graph.baseTotal(node), unit)} → `}
          {formatValue(graph.total(node), unit)}
          {node > 0 &&
            !graph.isComparison &&
            ` (${formatShare(graph.total(node) / graph.total(0))})`}
        </output>
        {matched !== undefined && (
          <output aria-label="Matched" class="matched">
            {graph.hasFolded(node) && "at least "}
            {formatShare(matched)} matched
          </output>
        )}
        {node > 0 && (
          <span class="actions">
            <button type="button" onClick={() => onZoom("")}>
              Reset zoom
            </button>
            {actions?.(functionOf(graph.frame(node)))}
          </span>
        )}
        <Legend graph={graph} color={color} />
      </div>
      <Canvas {...{ graph, zoom, onZoom, color, matches, upward }} />
    </>
  );
}
