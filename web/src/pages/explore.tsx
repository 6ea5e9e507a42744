// One selection of profiles: its timeline, and the views of its merge.

import type { ComponentType } from "preact";
import { withLabel } from "../api/selector";
import type { LabelsAnswer, TimelineAnswer } from "../api/types";
import { useRequest } from "../app/request";
import { go, recentRange } from "../app/route";
import { parseDuration } from "../app/times";
import { Chart, MOST_LINES } from "../parts/chart";
import { type Options, plainOptions, Segments, Select, Tabs } from "../parts/controls";
import { Notices } from "../parts/notices";
import { RangePicker } from "../parts/range_picker";
import { SelectorInput } from "../parts/selector_input";
import { CallersTab, HistoryTab } from "./function_views";
import { bind, FlameTab, TopTab, TreeTab, type ViewProps } from "./merge_views";
import { ProfilesTab } from "./profiles_view";

const VIEWS: [view: string, label: string, ComponentType<ViewProps>][] = [
  ["", "Flame graph", FlameTab],
  ["top", "Top", TopTab],
  ["tree", "Call tree", TreeTab],
  ["callers", "Callers and callees", CallersTab],
  ["history", "Function history", HistoryTab],
  ["profiles", "Profiles", ProfilesTab],
];

const WINDOWS: Options = [
  ["10s", "Last 10 s"],
  ["60s", "Last minute"],
  ["300s", "Last 5 minutes"],
  ["900s", "Last 15 minutes"],
];

function LiveControls({ route }: ViewProps) {
  const window = route.get("live");
  const paused = Boolean(route.get("paused"));
  // Stopping leaves the address with the times that were on screen.
  const shown = () => (paused ? {} : recentRange(parseDuration(window) || undefined));
  const toggle = () =>
    go(
      route.with(
        window
          ? { live: "", paused: "", ...shown() }
          : { live: "60s", max_profiles: "", heaviest: "" },
      ),
    );
  return (
    <>
      {window ? (
        <>
          <Select label="Window" {...bind(route, "live", ["paused"])} options={WINDOWS} />
          <button
            type="button"
            onClick={() => go(route.with({ ...shown(), paused: paused ? "" : "1" }), true)}
          >
            {paused ? "Resume" : "Pause"}
          </button>
        </>
      ) : (
        <RangePicker
          from={route.get("from")}
          to={route.get("to")}
          onChange={(range) => go(route.with({ ...range }))}
        />
      )}
      <button
        type="button"
        class="switch"
        role="switch"
        aria-checked={Boolean(window)}
        onClick={toggle}
      >
        Live
      </button>
    </>
  );
}

export function TypeSelect({
  route,
  answer,
}: ViewProps & { answer?: { type: string; types?: string[] } }) {
  const { onChange } = bind(route, "type", ["zoom"]);
  const type = route.get("type") || (answer?.type ?? "cpu");
  const measure = /^(?:alloc|inuse)(_.*)/.exec(type)?.[1];
  const memory: Options = [
    [`alloc${measure}`, "Allocated"],
    [`inuse${measure}`, "In use"],
  ];
  return (
    <>
      <Select label="Type" value={type} options={plainOptions(answer?.types)} onChange={onChange} />
      {memory.every(([name]) => answer?.types?.includes(name)) && (
        <Segments label="Memory" value={type} options={memory} onChange={onChange} />
      )}
    </>
  );
}

export function ExplorePage({ route }: ViewProps) {
  const range = route.streaming ? { from: "now-15m", to: "now" } : route.range;
  const query = route.get("query");
  const group = route.get("group_by");
  const timeline = useRequest<TimelineAnswer>(
    "timeline",
    { ...route.filtered, ...range, group_by: group, limit: MOST_LINES },
    route.refreshMs,
  );
  const labels = useRequest<LabelsAnswer>("labels", { ...range, query });
  const groups: Options = (labels.data?.names ?? []).map((name) => [name, `By ${name}`]);
  const [, , View] = VIEWS.find(([view]) => view === route.get("view")) ?? VIEWS[0];

  return (
    <>
      <section class="card" aria-label="Selection">
        <div class="toolbar">
          <SelectorInput
            label="Selector"
            value={query}
            range={range}
            onSubmit={bind(route, "query").onChange}
          />
          <TypeSelect route={route} answer={timeline.data} />
          <Select
            label="Group by"
            {...bind(route, "group_by")}
            options={[["", "Not grouped"], ...groups]}
          />
          <LiveControls route={route} />
        </div>
        <Notices of={timeline} quiet />
        {timeline.data && (
          <Chart
            answer={timeline.data}
            height={110}
            onSelect={(picked) => go(route.with({ ...picked, live: "", paused: "" }))}
            onPick={
              group
                ? (value) => go(route.with({ query: withLabel(query, group, value) }))
                : undefined
            }
          />
        )}
      </section>
      <section class="card" aria-label="View">
        <Tabs
          label="View"
          {...bind(route, "view", ["sort", "zoom"])}
          options={VIEWS.map(([view, label]) => [view, label])}
        />
        <View route={route} />
      </section>
    </>
  );
}
