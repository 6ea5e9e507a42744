// The flame graphs that were built before.

import { useState } from "preact/hooks";
import { forgetGraphs, type Recent, recentGraphs } from "../app/recent";
import { Route } from "../app/route";
import { formatRange, formatTime } from "../graph/units";
import { FILTER_NAMES } from "../parts/filters";
import { Link } from "../parts/link";
import { type Column, Table } from "../parts/table";

const IN_COLUMNS = /^(page|type|previous|(base_)?(query|from|to))$/;
const TITLES = new Map([
  ...FILTER_NAMES,
  ["shape", "Direction"],
  ["by", "By"],
  ["normalize", "Normalize"],
  ["max_profiles", "A sample of"],
  ["heaviest", "The heaviest %"],
]);

const routeOf = ({ href }: Recent) => new Route(new URLSearchParams(href));

function describeBase(route: Route): string {
  if (route.get("previous")) return "Against the previous revision";
  const [from, to] = ["from", "to"].map((end) => route.get(`base_${end}`) || route.get(end));
  const sameRange = from === route.get("from") && to === route.get("to");
  const parts = [route.get("base_query"), !sameRange && formatRange(from, to)];
  return `Against ${parts.filter(Boolean).join(", ") || "itself"}`;
}

/** All of an address that has no column, so that no two rows read the same. */
function details(row: Recent): string[] {
  const route = routeOf(row);
  const settings = [...new URLSearchParams(row.href)]
    .filter(([name]) => !IN_COLUMNS.test(name))
    .map(([name, value]) => `${TITLES.get(name) ?? name}: ${value}`);
  return route.get("page") === "compare" ? [describeBase(route), ...settings] : settings;
}

const COLUMNS: Column<Recent>[] = [
  { title: "Built", class: "faint", cell: (row) => formatTime(row.built) },
  {
    title: "View",
    class: "whole",
    cell: (row) => (
      <>
        <Link class="frame" to={routeOf(row)}>
          {routeOf(row).get("query") || "{}"}
        </Link>
        <span class="faint">{details(row).join(" · ")}</span>
      </>
    ),
  },
  { title: "Type", cell: (row) => routeOf(row).get("type") },
  { title: "Range", cell: (row) => formatRange(routeOf(row).get("from"), routeOf(row).get("to")) },
  { title: "Total", class: "number", cell: (row) => row.total },
];

export function HistoryPage() {
  const [graphs, setGraphs] = useState(recentGraphs);
  const clear = () => {
    forgetGraphs();
    setGraphs([]);
  };
  return (
    <section class="card narrow stacked" aria-label="History">
      <div class="toolbar">
        <h2>Flame graphs that you built in this browser</h2>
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
