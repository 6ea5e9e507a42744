// The views of one function: its lines, callers and callees, and its history.

import { useId, useMemo } from "preact/hooks";
import { withGroup } from "../api/selector";
import type { Group, TopAnswer } from "../api/types";
import { mergeParams, useMerge } from "../app/merge";
import { useRequest } from "../app/request";
import { go, type Route } from "../app/route";
import { useTimeline } from "../app/timeline";
import { functionOf } from "../graph/graph";
import { Chart, MOST_LINES } from "../parts/chart";
import { Form, Segments } from "../parts/controls";
import { FilterChips } from "../parts/filters";
import { Notices } from "../parts/notices";
import { Flame } from "../views/flame";
import { TopTable } from "../views/top";
import { showRange } from "./live_controls";
import { bind, Download, LiveStatus, Tools, useMergedGraph, type ViewProps } from "./merge_views";

const SUGGESTED_FUNCTIONS = 500;

/** The function in the address, else the one with the most self time. */
function useFunction(route: Route) {
  const params = mergeParams(route.with({ by: "" }), { format: "top", limit: SUGGESTED_FUNCTIONS });
  const top = useRequest<TopAnswer>("query", params);
  const names = top.data?.functions.map(functionOf) ?? [];
  return { top, names, name: route.get("function") || (names[0] ?? "") };
}

function FunctionInput({ route, name, names }: ViewProps & { name: string; names: string[] }) {
  const listId = useId();
  const pick = (picked: string) =>
    picked !== name && go(route.with({ function: picked, zoom: "", callers_zoom: "" }));
  return (
    <Form class="selector" onSubmit={(fields) => pick(String(fields.get("function")))}>
      <input
        key={name}
        name="function"
        aria-label="Function"
        list={listId}
        spellcheck={false}
        autocomplete="off"
        defaultValue={name}
        onChange={(event) => pick(event.currentTarget.value)}
      />
      <datalist id={listId}>
        {names.map((option) => (
          <option key={option} value={option} />
        ))}
      </datalist>
    </Form>
  );
}

function Lines({ route, name }: ViewProps & { name: string }) {
  const request = useMerge<TopAnswer>(route.with({ by: "line" }), {
    format: "top",
    function: name,
  });
  // Shares are of the function, so that they add up.
  const answer = useMemo(() => {
    const functions = request.data?.functions ?? [];
    const total = functions.reduce((sum, row) => sum + row.total, 0);
    return request.data && functions.some((row) => row.line) && { ...request.data, total };
  }, [request.data]);
  return (
    <>
      <Notices of={request} quiet />
      {answer && (
        <>
          <h2>Its lines</h2>
          <div class="short">
            <TopTable
              answer={answer}
              search=""
              sort={route.get("sort") || "Total"}
              onSort={bind(route, "sort").onChange}
            />
          </div>
        </>
      )}
    </>
  );
}

function Neighbours({
  route,
  name,
  shape,
  title,
}: ViewProps & { name: string; shape: string; title: string }) {
  const upward = shape === "callers";
  const view = { shape, function: name };
  const { merge, detail, graph, zoom, onZoom } = useMergedGraph(
    route,
    view,
    upward ? "callers_zoom" : "zoom",
  );
  const actions = (other: string) => (
    <button
      type="button"
      onClick={() => go(route.with({ function: other, zoom: "", callers_zoom: "" }))}
    >
      Go to this function
    </button>
  );
  return (
    <section class="half" aria-label={shape}>
      <div class="toolbar">
        <h2>{title}</h2>
        {upward && <LiveStatus merge={merge} />}
        <span class="end">
          <Download route={route} view={view} />
        </span>
      </div>
      <Notices of={merge} quiet />
      <Notices of={detail} quiet />
      {graph && (
        <Flame
          {...{ graph, zoom, onZoom, upward, actions }}
          color={route.get("color")}
          patterns={route.all("highlight")}
        />
      )}
    </section>
  );
}

export function CallersTab({ route }: ViewProps) {
  const { top, name, names } = useFunction(route);
  return (
    <>
      <div class="toolbar">
        <FunctionInput {...{ route, name, names }} />
        <Tools route={route} />
      </div>
      <FilterChips route={route} />
      <Notices of={top} />
      {name && (
        <>
          <Lines route={route} name={name} />
          <Neighbours {...{ route, name }} shape="callers" title="What calls it" />
          <Neighbours {...{ route, name }} shape="callees" title="What it calls" />
        </>
      )}
    </>
  );
}

export function HistoryTab({ route }: ViewProps) {
  const { top, name, names } = useFunction(route);
  const group = route.get("group_by");
  const params = {
    ...route.filtered,
    ...route.pick("measure", "group_by"),
    function: name,
    limit: MOST_LINES,
  };
  const history = useTimeline("history", name ? params : undefined, route.refreshMs);
  const narrow = (picked: Group) =>
    go(route.with({ query: withGroup(route.get("query"), group, picked) }));
  return (
    <>
      <div class="toolbar">
        <FunctionInput {...{ route, name, names }} />
        <Segments
          label="Measure"
          {...bind(route, "measure")}
          options={[
            ["", "Total"],
            ["self", "Self"],
          ]}
        />
        <Tools route={route} view={name ? { shape: "callees", function: name } : {}} />
      </div>
      <FilterChips route={route} />
      <Notices of={name ? history : top} />
      {history.data && (
        <Chart
          answer={history.data}
          height={320}
          onSelect={(range) => showRange(route, range)}
          onPick={group ? narrow : undefined}
        />
      )}
    </>
  );
}
