// The call tree, as rows that open and close.

import { useMemo, useState } from "preact/hooks";
import type { Graph } from "../graph/graph";
import { nodeKey, zoomedNode } from "../graph/node_key";
import { formatValue } from "../graph/units";
import { Amount, type Column, FrameName, Table } from "../parts/table";

/** Calls that hold this much of the total start open. */
const OPEN_SHARE = 0.2;
const DEEPEST_INDENT = 40;

interface Row {
  id: number;
  /** The names on its path, which outlive a new answer. */
  path: string;
  open: boolean;
}

interface Props {
  graph: Graph;
  zoom: string;
  onZoom: (key: string) => void;
  search: string;
  onPick?: (name: string) => void;
}

/** For each node, whether a frame below it matches. */
function leadsToMatch(graph: Graph, matches: boolean[]): boolean[] {
  const leads: boolean[] = new Array(graph.count).fill(false);
  for (let id = graph.count - 1; id > 0; id--) {
    leads[graph.nodes.parent[id]] ||= leads[id] || matches[graph.nodes.frame[id]];
  }
  return leads;
}

function visibleRows(
  graph: Graph,
  top: number,
  search: string,
  toggled: Map<string, boolean>,
): Row[] {
  const matches = search ? graph.matching([search]) : undefined;
  const leads = matches && leadsToMatch(graph, matches);
  const rows: Row[] = [];
  const pending = [{ id: top, path: nodeKey(graph, top) }];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const { id, path } = next;
    const open =
      toggled.get(path) ?? leads?.[id] ?? graph.weight[id] >= OPEN_SHARE * graph.weight[top];
    rows.push({ id, path, open });
    if (!open) continue;
    const wanted = (child: number) =>
      !leads?.[id] || leads[child] || matches?.[graph.nodes.frame[child]];
    const children = [...graph.children(id)].filter(
      (child) => graph.nodes.total[child] && wanted(child),
    );
    for (const child of children.reverse().sort((a, b) => graph.weight[a] - graph.weight[b])) {
      pending.push({ id: child, path: `${path}\n${graph.label(child)}` });
    }
  }
  return rows;
}

export function CallTree({ graph, zoom, onZoom, search, onPick }: Props) {
  const [toggled, setToggled] = useState(new Map<string, boolean>());
  const top = zoomedNode(graph, zoom);
  const rows = useMemo(
    () => visibleRows(graph, top, search, toggled),
    [graph, top, search, toggled],
  );
  const { unit, total } = graph.answer;

  const call = ({ id, path, open }: Row) => {
    const folded = graph.nodes.folded?.[id];
    const indent = Math.min(graph.depth[id] - graph.depth[top], DEEPEST_INDENT);
    return (
      <span class="call" style={{ paddingLeft: `${indent * 14}px` }}>
        <button
          type="button"
          class="twist"
          aria-label={`Calls from ${graph.label(id)}`}
          aria-expanded={open}
          disabled={!graph.children(id).length}
          onClick={() => setToggled(new Map(toggled).set(path, !open))}
        />
        <FrameName frame={graph.frame(id)} onPick={id ? onPick : undefined} />
        {Boolean(folded) && id !== top && (
          <button type="button" class="link faint" onClick={() => onZoom(nodeKey(graph, id))}>
            {formatValue(folded ?? 0, unit)} in smaller calls
          </button>
        )}
        {id === top && top > 0 && (
          <button type="button" class="link faint" onClick={() => onZoom("")}>
            Back to the root
          </button>
        )}
      </span>
    );
  };
  const columns: Column<Row>[] = [
    {
      title: "Total",
      class: "amounts",
      cell: ({ id }) => (
        <Amount value={graph.total(id)} share={graph.total(id) / total} unit={unit} />
      ),
    },
    {
      title: "Self",
      class: "number",
      cell: ({ id }) => (graph.self(id) ? formatValue(graph.self(id), unit) : ""),
    },
    { title: "Call", class: "wide", cell: call },
  ];
  return <Table label="Call tree" columns={columns} rows={rows} />;
}
