// The first page: services, costliest first.

import { withGroup } from "../api/selector";
import type { Group, RankingAnswer, RankingRow, StatusAnswer, TimelineAnswer } from "../api/types";
import { useRequest } from "../app/request";
import { go, Route, recentRange } from "../app/route";
import { getRecent } from "../app/settled";
import { formatValue, isSnapshot } from "../graph/units";
import { Link } from "../parts/link";
import { Notices } from "../parts/notices";
import { RangePicker } from "../parts/range_picker";
import { SelectorInput } from "../parts/selector_input";
import { Amount, type Column, Table } from "../parts/table";
import { TypeSelect } from "./explore";
import { bind, type ViewProps } from "./merge_views";

const REFRESH_MS = 5000;
const SPARKLINES = 300;

const keyOf = ({ namespace, value }: Group) => JSON.stringify([namespace, value]);

function Sparkline({ points }: { points: (number | null)[] }) {
  const most = Math.max(...points.map(Number)) || 1;
  const bars = points.map((point, x) =>
    point === null ? "" : `M${x} 20v${-1 - (19 * Math.max(point, 0)) / most}h0.75V20z`,
  );
  return (
    <svg
      class="sparkline"
      viewBox={`0 0 ${points.length} 20`}
      preserveAspectRatio="none"
      role="img"
      aria-label="Usage over time"
    >
      <path d={bars.join("")} />
    </svg>
  );
}

function NoData({ chosenRange }: { chosenRange: boolean }) {
  const agents = useRequest<StatusAnswer>("status", {}, REFRESH_MS).data?.agents;
  if (!agents) return null;
  const reporting = agents.filter(({ connected, silent }) => connected && !silent).length;
  const [why, what] = !agents.length
    ? ["No agent has connected to this collector.", "kubectl kiln check"]
    : !reporting
      ? ["Every agent has stopped reporting.", "kubectl kiln status"]
      : [
          `${reporting === 1 ? "One agent is" : `${reporting} agents are`} connected. A first profile takes about 10 s; after that, no policy selects a pod that you may see.`,
          "kubectl kiln why pod/NAME",
        ];
  return (
    <div class="empty">
      <h2>No profiles {chosenRange ? "in this range" : "yet"}</h2>
      <p>{why}</p>
      <p>
        To find out more, run <code>{what}</code>
      </p>
      <p class="faint">Or drop a profile file on this page.</p>
    </div>
  );
}

export function StartPage({ route }: ViewProps) {
  const chosenRange = Boolean(route.get("from"));
  const range = chosenRange ? route.pick("from", "to") : { ...recentRange() };
  const params = { ...range, type: route.get("type"), group_by: "service" };
  const every = chosenRange ? 0 : REFRESH_MS;
  const ask = chosenRange ? undefined : getRecent;
  const ranking = useRequest<RankingAnswer>("ranking", params, every, ask);
  const timeline = useRequest<TimelineAnswer>(
    "timeline",
    { ...params, points: 60, limit: SPARKLINES },
    every,
    ask,
  );
  const lines = new Map(timeline.data?.lines.map((line) => [keyOf(line), line.points]));
  const { rows = [], unit = "", rate_unit = "", type, from, to } = ranking.data ?? {};

  // A row's link has the times and the type of its numbers.
  const linkTo = (row: RankingRow) =>
    Route.of({ page: "explore", query: withGroup("", "service", row), type, from, to });
  const rate = (
    title: string,
    value: (row: RankingRow) => number | undefined,
  ): Column<RankingRow> => ({
    title,
    order: (row) => value(row) ?? 0,
    class: "number",
    cell(row) {
      const amount = value(row);
      if (!row.total) return <span class="faint">idle</span>;
      return amount === undefined ? "" : formatValue(amount, rate_unit);
    },
  });
  const namespace: Column<RankingRow> = {
    title: "Namespace",
    order: (row) => row.namespace ?? "",
    cell: (row) => row.namespace,
  };
  const snapshot = isSnapshot({ rate_unit });
  const cost = snapshot ? "Average" : "Total";
  const columns: Column<RankingRow>[] = [
    {
      title: "Service",
      class: "wide",
      order: (row) => row.value,
      cell: (row) => (
        <Link class="service" to={linkTo(row)}>
          {row.value || "(no service)"}
        </Link>
      ),
    },
    ...(new Set(rows.map((row) => row.namespace)).size > 1 ? [namespace] : []),
    {
      title: "Over time",
      class: "optional",
      cell: (row) => <Sparkline points={lines.get(keyOf(row)) ?? [null]} />,
    },
    ...(snapshot ? [] : [rate("Average", (row) => row.average)]),
    { ...rate("For each pod", (row) => row.rate_per_pod), class: "number optional" },
    {
      title: cost,
      class: "amounts",
      order: (row) => row.total,
      cell: (row) => <Amount value={row.total} share={row.share} unit={unit} />,
    },
  ];

  return (
    <section class="card narrow" aria-label="Services">
      <div class="toolbar">
        <SelectorInput
          label="Selector"
          value=""
          range={range}
          onSubmit={(query) => go(route.with({ page: "explore", query, sort: "" }))}
        />
        <TypeSelect route={route} answer={ranking.data} />
        <RangePicker
          from={route.get("from")}
          to={route.get("to")}
          onChange={(picked) => go(route.with({ ...picked }))}
        />
      </div>
      <Notices of={ranking} />
      {rows.length > 0 ? (
        <Table
          label="Services"
          columns={columns}
          rows={rows}
          sort={route.get("sort") || cost}
          onSort={bind(route, "sort").onChange}
        />
      ) : (
        ranking.data && <NoData chosenRange={chosenRange} />
      )}
    </section>
  );
}
