// CI runs by branch and commit: their trend, and any two compared.

import { useMemo } from "preact/hooks";
import { quote, withLabel } from "../api/selector";
import type { DiffAnswer, LabelsAnswer, ProfilesAnswer, StoredProfile } from "../api/types";
import { type Commit, forOneRun, groupByCommit, shortCommit } from "../app/commits";
import { useRequest } from "../app/request";
import { go, Route } from "../app/route";
import { Graph } from "../graph/graph";
import { formatShare, formatTime, formatValue, isoTime } from "../graph/units";
import { plainOptions, Select } from "../parts/controls";
import { Link } from "../parts/link";
import { Notices } from "../parts/notices";
import { type Column, Table } from "../parts/table";
import { Trend } from "../parts/trend";
import { Flame } from "../views/flame";
import { ChangeTable } from "../views/top";
import { TypeSelect } from "./explore";
import { bind, SearchBox, type ViewProps } from "./merge_views";

const CI_RUNS = '{source="upload", branch!="", commit!=""}';
const RANGE = { from: "now-90d", to: "now+1d" };
const NO_NAMESPACE = "(none)";
const LISTED = 5000;
const MOST_NODES = 50_000;

const ids = ({ runs }: Commit) => runs.map(({ id }) => id);

function exploreRoute(commit: Commit, type: string): Route {
  return Route.of({
    page: "explore",
    query: `{id="${ids(commit).join("|")}"}`,
    type,
    from: isoTime(Math.min(...commit.runs.map(({ from }) => Date.parse(from)))),
    to: isoTime(Math.max(...commit.runs.map(({ to }) => Date.parse(to))) + 1000),
  });
}

function shellSelector({ runs, branch, commit }: Commit): string {
  const { namespace, service } = runs[0].labels;
  const matchers = Object.entries({ namespace, service, branch, commit })
    .filter(([, value]) => value)
    .map(([name, value]) => `${name}=${quote(value)}`);
  return shellWord(`{${matchers.join(", ")}}`);
}

function shellWord(text: string): string {
  return /^\w+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

function Difference(props: ViewProps & { base: Commit; other: Commit; type: string }) {
  const { route, base, other, type } = props;
  const diff = useRequest<DiffAnswer>("diff", {
    base_id: ids(base),
    id: ids(other),
    type,
    normalize: "total",
    format: "flamegraph",
    max_nodes: MOST_NODES,
  });
  // An earlier answer must not be scaled by this pair's means.
  const answer = useMemo(() => diff.data && forOneRun(diff.data, base, other), [diff.data]);
  const graph = useMemo(() => answer && new Graph(answer), [answer]);
  return (
    <section class="card narrow" aria-label="Difference">
      <div class="toolbar">
        <h2>
          A mean run of {shortCommit(other)}, against {shortCommit(base)}
        </h2>
        <span class="end">
          <SearchBox route={route} />
        </span>
      </div>
      <span class="faint">
        To tell a regression from noise:{" "}
        <code>
          kiln ci compare {shellSelector(base)} {shellSelector(other)} --type {shellWord(type)}
        </code>
      </span>
      <Notices of={diff} quiet />
      {graph && answer && (
        <>
          <div class="half">
            <Flame
              graph={graph}
              zoom={route.get("zoom")}
              onZoom={bind(route, "zoom").onChange}
              color=""
              patterns={[route.get("search")]}
            />
          </div>
          <ChangeTable
            answer={answer}
            search={route.get("search")}
            sort={route.get("sort")}
            onSort={bind(route, "sort").onChange}
          />
        </>
      )}
    </section>
  );
}

function Growth({ commit: { mean, previous } }: { commit: Commit }) {
  if (!previous?.mean) return null;
  const growth = mean / previous.mean - 1;
  return (
    <span class={growth > 0 ? "grew" : "shrank"}>
      {growth < 0 ? "−" : "+"}
      {formatShare(Math.abs(growth))}
    </span>
  );
}

function columnsOf(type: string, unit: string): Column<Commit>[] {
  const ifRun = (cell: Column<Commit>["cell"]) => (row: Commit) => row.runs.length > 0 && cell(row);
  return [
    { title: "Branch", class: "wide", cell: (row) => row.branch },
    {
      title: "Commit",
      cell: (row) =>
        row.runs.length ? (
          <Link class="frame" to={exploreRoute(row, type)}>
            {shortCommit(row)}
          </Link>
        ) : (
          <span class="frame">{shortCommit(row)}</span>
        ),
    },
    { title: "Time", cell: (row) => formatTime(row.time) },
    {
      title: "Runs",
      class: "number",
      cell: ({ runs, failed }) => `${runs.length}${failed ? `, ${failed} failed` : ""}`,
    },
    { title: "Mean run", class: "number", cell: ifRun((row) => formatValue(row.mean, unit)) },
    {
      title: "Range",
      class: "number faint",
      cell: ifRun((row) => `${formatValue(row.least, unit)} – ${formatValue(row.most, unit)}`),
    },
    { title: "Against the one before", class: "number", cell: (row) => <Growth commit={row} /> },
  ];
}

function Commits({ route, answer }: ViewProps & { answer: ProfilesAnswer }) {
  const all = useMemo(() => groupByCommit(answer.profiles), [answer]);
  const rows = all.filter(({ branch }) => ["", branch].includes(route.get("branch")));
  const measured = rows.filter(({ runs }) => runs.length);
  const find = (side: string) =>
    all.find(({ key, runs }) => key === route.get(side) && runs.length);
  const other = find("new") ?? measured[0];
  const base = find("base") ?? other?.previous ?? measured.find((row) => row !== other);

  const pick = (title: string, side: string, current?: Commit): Column<Commit> => ({
    title,
    cell: (row) => (
      <input
        type="radio"
        name={side}
        aria-label={`${title}: ${row.branch} ${shortCommit(row)}`}
        disabled={!row.runs.length}
        checked={row === current}
        onChange={() =>
          go(route.with({ base: base?.key, new: other?.key, [side]: row.key, zoom: "" }))
        }
      />
    ),
  });
  const { type, unit } = answer;
  const columns = [pick("Base", "base", base), pick("New", "new", other), ...columnsOf(type, unit)];
  return (
    <>
      <section class="card narrow" aria-label="Commits">
        {measured.length > 0 && <Trend commits={measured} unit={unit} picked={[base, other]} />}
        <div class="commits">
          <Table label="Commits" columns={columns} rows={rows} />
        </div>
        {answer.more && <span class="faint">Only the newest {LISTED} runs are counted.</span>}
      </section>
      {base && other && <Difference {...{ route, base, other, type }} />}
    </>
  );
}

export function CiPage({ route }: ViewProps) {
  const services = useRequest<LabelsAnswer & { warnings?: string[] }>("labels", {
    ...RANGE,
    query: CI_RUNS,
    name: "service",
  });
  const service = route.get("service") || services.data?.values?.[0];
  const list = useRequest<ProfilesAnswer>(
    "profiles",
    service
      ? {
          ...RANGE,
          query: withLabel(CI_RUNS, "service", service),
          type: route.get("type"),
          limit: LISTED,
        }
      : undefined,
  );
  // Services of one name in two namespaces are two services.
  const namespaceOf = ({ labels }: StoredProfile) => labels.namespace ?? NO_NAMESPACE;
  const namespaces = [...new Set(list.data?.profiles.map(namespaceOf))];
  const namespace = namespaces.find((name) => name === route.get("namespace")) ?? namespaces[0];
  const answer = useMemo(
    () =>
      list.data && {
        ...list.data,
        profiles: list.data.profiles.filter((run) => namespaceOf(run) === namespace),
      },
    [list.data, namespace],
  );
  const branches = new Set(answer?.profiles.map(({ labels }) => labels.branch));
  const isEmpty = service ? list.data?.profiles.length === 0 : services.data;
  return (
    <div class="ci">
      {service && (
        <div class="toolbar narrow">
          <Select
            label="Service"
            value={service}
            options={plainOptions(services.data?.values)}
            onChange={(picked) => go(Route.of({ page: "ci", service: picked }))}
          />
          {namespaces.length > 1 && (
            <Select
              label="Namespace"
              value={namespace}
              options={plainOptions(namespaces.toSorted())}
              onChange={bind(route, "namespace", ["branch", "base", "new", "zoom"]).onChange}
            />
          )}
          <Select
            label="Branch"
            {...bind(route, "branch", ["base", "new", "zoom"])}
            options={[["", "All branches"], ...plainOptions([...branches].sort())]}
          />
          <TypeSelect route={route} answer={list.data} />
        </div>
      )}
      <Notices of={services} quiet />
      <Notices of={list} quiet />
      {isEmpty ? (
        <div class="card narrow empty">
          <h2>No CI runs in the last 90 days</h2>
          <p>
            To store some, run <code>kiln ci run --repeat 5 --upload -- COMMAND</code>
          </p>
        </div>
      ) : (
        answer && <Commits route={route} answer={answer} />
      )}
    </div>
  );
}
