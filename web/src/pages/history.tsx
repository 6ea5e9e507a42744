// The flame graphs that were built before.

import { useState } from "preact/hooks";
import { forgetGraphs, type Recent, recentGraphs } from "../app/recent";
import { Route } from "../app/route";
import { formatRange, formatTime } from "../graph/units";
import { Link } from "../parts/link";
import { type Column, Table } from "../parts/table";

function title({ query, baseQuery }: Recent): string {
  if (baseQuery === undefined) return query;
  return baseQuery === query ? `${query}, compared` : `${query} against ${baseQuery}`;
}

const COLUMNS: Column<Recent>[] = [
  { title: "Built", cell: (row) => formatTime(row.built) },
  {
    title: "Selector",
    class: "wide",
    cell: (row) => (
      <Link class="frame" to={new Route(new URLSearchParams(row.href))}>
        {title(row)}
      </Link>
    ),
  },
  { title: "Type", cell: (row) => row.type },
  { title: "Range", cell: (row) => formatRange(row.from, row.to) },
  { title: "Total", class: "number", cell: (row) => row.total },
];

export function HistoryPage() {
  const [graphs, setGraphs] = useState(recentGraphs);
  const clear = () => {
    forgetGraphs();
    setGraphs([]);
  };
  return (
    <section class="card narrow" aria-label="History">
      <div class="toolbar">
        <h2>Flame graphs built in this browser</h2>
        <button type="button" class="end" disabled={!graphs.length} onClick={clear}>
          Clear
        </button>
      </div>
      {graphs.length ? (
        <Table label="History" columns={COLUMNS} rows={graphs} />
      ) : (
        <p class="empty">None yet.</p>
      )}
    </section>
  );
}
