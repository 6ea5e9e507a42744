// CI runs by branch and commit: their trend, and any two compared.

import { useEffect, useMemo } from "preact/hooks";
import { quote, withLabel } from "../api/selector";
import type { DiffAnswer, LabelsAnswer, ProfilesAnswer, StoredProfile } from "../api/types";
import { type Commit, forOneRun, groupByCommit, shortCommit } from "../app/commits";
import { useRequest } from "../app/request";
import { go, Route } from "../app/route";
import { selectionOf } from "../app/uploads";
import { Graph } from "../graph/graph";
import { formatShare, formatTime, formatValue } from "../graph/units";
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
const IN_NO_NAMESPACE = 'namespace!~".+"';
const LISTED = 5000;
const MOST_NODES = 50_000;

const ids = ({ runs }: Commit) => runs.map(({ id }) => id);

function exploreRoute({ runs }: Commit, type: string): Route {
  const selection = selectionOf(runs, ["namespace", "service", "branch", "commit"]);
  return Route.of({ page: "explore", ...selection, type });
}

function shellSelector({ runs, branch, commit }: Commit): string {
  const { namespace = "", service } = runs[0].labels;
  const matchers = Object.entries({ namespace, service, branch, commit }).map(
    ([name, value]) => `${name}=${quote(value)}`,
  );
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
    {
      title: "Branch",
      class: "wide",
      cell: (row) => (
        <>
          {row.branch} {row.slowerThan && <span class="tag grew">first slow</span>}
        </>
      ),
    },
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
    { title: "Time", class: "optional", cell: (row) => formatTime(row.time) },
    {
      title: "Runs",
      class: "number optional",
      cell: ({ runs, failed }) => `${runs.length}${failed ? `, ${failed} failed` : ""}`,
    },
    { title: "Mean run", class: "number", cell: ifRun((row) => formatValue(row.mean, unit)) },
    {
      title: "Range",
      class: "number faint optional",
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
  const baseOf = (row: Commit) =>
    row.slowerThan ?? row.previous ?? measured[measured.indexOf(row) + 1];
  const base = find("base") ?? (other && baseOf(other));
  const { type, unit } = answer;
  const showing = (first?: Commit, second?: Commit) =>
    route.with({ type: route.get("type") || type, base: first?.key, new: second?.key });

  // The address names what is on screen, so that later runs do not change what it shows.
  const shown = showing(base, other);
  useEffect(() => go(shown, true), [shown.href, route.href]);

  const pick = (title: string, side: string, current?: Commit): Column<Commit> => ({
    title,
    cell: (row) => (
      <input
        type="radio"
        name={side}
        aria-label={`${title}: ${row.branch} ${shortCommit(row)}`}
        disabled={!row.runs.length}
        checked={row === current}
        onChange={() => go(shown.with({ [side]: row.key, zoom: "" }))}
      />
    ),
  });
  const columns = [pick("Base", "base", base), pick("New", "new", other), ...columnsOf(type, unit)];
  return (
    <>
      <section class="card narrow" aria-label="Commits">
        {measured.length > 0 && (
          <Trend
            {...{ type, unit }}
            commits={measured}
            picked={[base, other]}
            routeTo={(row) => showing(baseOf(row), row).with({ zoom: "" })}
          />
        )}
        <div class="commits">
          <Table label="Commits" columns={columns} rows={rows} />
        </div>
        {answer.more && <span class="faint">Only the newest {LISTED} runs are counted.</span>}
      </section>
      {base && other && <Difference {...{ route, base, other, type }} />}
    </>
  );
}

function useValues(name: string, query: string | undefined) {
  return useRequest<LabelsAnswer & { warnings?: string[] }>(
    "labels",
    query ? { ...RANGE, query, name } : undefined,
  );
}

/** Services of one name in two namespaces are two services. */
function Service({ route, services }: ViewProps & { services: string[] }) {
  const service = route.get("service") || services[0];
  const runs = withLabel(CI_RUNS, "service", service);
  const named = useValues("namespace", runs);
  const unnamed = useValues("service", `{${IN_NO_NAMESPACE}, ${runs.slice(1)}`);
  const namespaces = named.data &&
    unnamed.data && [
      ...(named.data.values ?? []),
      ...(unnamed.data.values?.length ? [NO_NAMESPACE] : []),
    ];
  const namespace = route.get("namespace") || namespaces?.[0];
  const within =
    namespace === NO_NAMESPACE ? IN_NO_NAMESPACE : `namespace=${quote(namespace ?? "")}`;
  const list = useRequest<ProfilesAnswer>(
    "profiles",
    namespaces && {
      ...RANGE,
      query: `{${within}, ${runs.slice(1)}`,
      type: route.get("type"),
      limit: LISTED,
    },
  );
  const here = route.with({ service, namespace });
  // The last answer stays while the next is on its way, and may be another service's.
  const isHere = ({ labels }: StoredProfile) =>
    labels.service === service && (labels.namespace ?? NO_NAMESPACE) === namespace;
  const answer = list.data?.profiles.some(isHere) ? list.data : undefined;
  const branches = new Set(answer?.profiles.map(({ labels }) => labels.branch));
  return (
    <>
      <div class="toolbar narrow">
        <Select
          label="Service"
          value={service}
          options={plainOptions(services)}
          onChange={(picked) => go(Route.of({ page: "ci", service: picked }))}
        />
        {namespace && (namespace !== NO_NAMESPACE || namespaces?.length !== 1) && (
          <Select
            label="Namespace"
            value={namespace}
            options={plainOptions(namespaces)}
            onChange={(picked) => go(Route.of({ page: "ci", service, namespace: picked }))}
          />
        )}
        <Select
          label="Branch"
          {...bind(here, "branch", ["base", "new", "zoom"])}
          options={[["", "All branches"], ...plainOptions([...branches].sort())]}
        />
        <TypeSelect route={here} answer={list.data} />
      </div>
      <Notices of={named.error ? named : unnamed} quiet />
      <Notices of={list} quiet />
      {answer ? <Commits route={here} answer={answer} /> : list.data && !list.since && <NoRuns />}
    </>
  );
}

function NoRuns() {
  return (
    <div class="card narrow empty">
      <h2>No CI runs in the last 90 days</h2>
      <p>
        To store some, run <code>kiln ci run --repeat 5 --upload -- COMMAND</code>
      </p>
    </div>
  );
}

export function CiPage({ route }: ViewProps) {
  const services = useValues("service", CI_RUNS);
  const names = services.data?.values;
  return (
    <div class="ci">
      <Notices of={services} quiet />
      {names && (names.length ? <Service route={route} services={names} /> : <NoRuns />)}
    </div>
  );
}
