// The views of one merge: each fetches what it shows.

import { useLayoutEffect } from "preact/hooks";
import type { GraphAnswer, TopAnswer } from "../api/types";
import { type LiveState, type Merge, mergeParams, useMerge, type View } from "../app/merge";
import { rememberGraph } from "../app/recent";
import { go, PAUSING, type Route } from "../app/route";
import { useZoomedGraph } from "../app/zoomed_graph";
import { exactly } from "../graph/pattern";
import { formatValue } from "../graph/units";
import { COLOR_MODES, Search, Segments, Select, SHAPES } from "../parts/controls";
import { DownloadMenu } from "../parts/files";
import { addFilter, FILTER_NAMES, FilterChips, FilterMenu } from "../parts/filters";
import { Notices } from "../parts/notices";
import { Flame } from "../views/flame";
import { TopTable } from "../views/top";
import { CallTree } from "../views/tree";

const LIVE_ROWS = 1000;

export interface ViewProps {
  route: Route;
}

export function openFunction(route: Route, name: string, view = "callers"): void {
  go(route.with({ page: "explore", view, function: name, zoom: "", search: "", sort: "" }));
}

/** The props of a control that stands for one parameter of the address. */
export function bind(route: Route, name: string, alsoReset: string[] = []) {
  const reset = Object.fromEntries(alsoReset.map((other) => [other, ""]));
  return {
    value: route.get(name),
    onChange: (value: string) => go(route.with({ ...reset, [name]: value })),
  };
}

export function SearchBox({ route }: ViewProps) {
  return (
    <Search value={route.get("search")} onChange={(search) => go(route.with({ search }), true)} />
  );
}

export function GranularitySwitch({ route }: ViewProps) {
  return (
    <Segments
      label="Granularity"
      {...bind(route, "by", ["zoom"])}
      options={[
        ["", "Functions"],
        ["line", "Lines"],
      ]}
    />
  );
}

export function ShapeSwitch({ route }: ViewProps) {
  return <Segments label="Direction" {...bind(route, "shape", ["zoom"])} options={SHAPES} />;
}

const WHY: Partial<Record<LiveState, string>> = {
  Stale: "The collector has stopped sending. This is the last that it sent.",
  Polling: "A proxy passes no WebSockets, so this lags by 10 s or more.",
  "Pausing…": "Waiting for these seconds to be stored.",
};

export function LiveStatus({ merge: { live } }: { merge: Merge<unknown> }) {
  return live ? (
    <output class="live-status" aria-label="Stream" data-state={live} title={WHY[live]}>
      {live}
    </output>
  ) : null;
}

export function Download({ route, view }: ViewProps & { view: View }) {
  // Only a stored range can be downloaded, so a live view pauses as its menu opens.
  const pause = () => route.streaming && go(route.with({ paused: PAUSING }), true);
  return (
    <span inert={route.stopping}>
      <DownloadMenu path="query" params={mergeParams(route, view)} onOpen={pause} />
    </span>
  );
}

/** The end of a toolbar. */
export function Tools({ route, view }: ViewProps & { view?: View }) {
  return (
    <span class="end">
      <FilterMenu route={route} />
      {view && <Download route={route} view={view} />}
    </span>
  );
}

export function FilterButtons({ route, name }: ViewProps & { name: string }) {
  return (
    <>
      {FILTER_NAMES.map(([filter, label]) => (
        <button type="button" key={filter} onClick={() => addFilter(route, filter, exactly(name))}>
          {label}
        </button>
      ))}
    </>
  );
}

export function useMergedGraph(route: Route, view: View, zoomName = "zoom") {
  const merge = useMerge<GraphAnswer>(route, view);
  const zoom = route.get(zoomName);
  const params = route.sliding ? undefined : mergeParams(route, view);
  const { graph, detail } = useZoomedGraph(merge.data, zoom, "query", params);
  return {
    merge,
    detail,
    graph,
    zoom,
    onZoom: (key: string) => go(route.with({ [zoomName]: key })),
  };
}

export function FlameTab({ route }: ViewProps) {
  const view = { shape: route.get("shape") };
  const { merge, detail, graph, zoom, onZoom } = useMergedGraph(route, view);
  useLayoutEffect(() => {
    const answer = merge.data;
    if (answer?.total && !route.sliding)
      rememberGraph(route, answer.type, formatValue(answer.total, answer.unit));
  }, [merge.data]);

  const actions = (name: string) => (
    <>
      <button type="button" onClick={() => openFunction(route, name)}>
        Callers and lines
      </button>
      <FilterButtons route={route} name={name} />
    </>
  );
  return (
    <>
      <div class="toolbar">
        <SearchBox route={route} />
        <ShapeSwitch route={route} />
        <GranularitySwitch route={route} />
        <Select label="Colours" {...bind(route, "color")} options={COLOR_MODES} />
        <LiveStatus merge={merge} />
        <Tools route={route} view={view} />
      </div>
      <FilterChips route={route} />
      <Notices of={merge} />
      <Notices of={detail} quiet />
      {graph && (
        <Flame
          {...{ graph, zoom, onZoom, actions }}
          color={route.get("color")}
          patterns={[route.get("search"), ...route.all("highlight")]}
        />
      )}
    </>
  );
}

export function TopTab({ route }: ViewProps) {
  const merge = useMerge<TopAnswer>(route, {
    format: "top",
    limit: route.sliding ? LIVE_ROWS : 0,
  });
  return (
    <>
      <div class="toolbar">
        <SearchBox route={route} />
        <GranularitySwitch route={route} />
        <LiveStatus merge={merge} />
        <Tools route={route} view={{}} />
      </div>
      <FilterChips route={route} />
      <Notices of={merge} />
      {merge.data && (
        <TopTable
          answer={merge.data}
          search={route.get("search")}
          sort={route.get("sort")}
          onSort={bind(route, "sort").onChange}
          onPick={(name) => openFunction(route, name)}
        />
      )}
    </>
  );
}

export function TreeTab({ route }: ViewProps) {
  const view = { shape: route.get("shape") };
  const { merge, detail, graph, zoom, onZoom } = useMergedGraph(route, view);
  return (
    <>
      <div class="toolbar">
        <SearchBox route={route} />
        <ShapeSwitch route={route} />
        <GranularitySwitch route={route} />
        <LiveStatus merge={merge} />
        <Tools route={route} view={view} />
      </div>
      <FilterChips route={route} />
      <Notices of={merge} />
      <Notices of={detail} quiet />
      {graph && (
        <CallTree
          {...{ graph, zoom, onZoom }}
          search={route.get("search")}
          onPick={(name) => openFunction(route, name)}
        />
      )}
    </>
  );
}
