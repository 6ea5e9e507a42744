// One selection of profiles: its timeline, and the views of its merge.

import type { ComponentType } from "preact";
import { withGroup } from "../api/selector";
import type { Answer, LabelsAnswer, TimelineAnswer, TypesAnswer } from "../api/types";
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

const MEASURES = [
  ["sum", "Allocated"],
  ["snapshot", "In use"],
];

/** The two types that measure one thing, if the answer has both: its sum, and its snapshot. */
function useMemoryTypes(type: string, answer?: Partial<Answer>): Options {
  const thing = (name: string) => name.split("_")[1];
  const alike = (name: string) => thing(name) && thing(name) === thing(type);
  const { query, from, to, types = [] } = answer ?? {};
  const params = { query, from: from ?? "", to: to ?? "" };
  const known = useRequest<TypesAnswer>(
    "types",
    types.filter(alike).length > 1 ? params : undefined,
  );
  return MEASURES.flatMap(([kind, title]): Options => {
    const names = (known.data?.types ?? [])
      .filter((other) => other.kind === kind && alike(other.name))
      .map(({ name }) => name);
    return names.length ? [[names.includes(type) ? type : names[0], title]] : [];
  });
}

export function TypeSelect({ route, answer }: ViewProps & { answer?: Partial<Answer> }) {
  const { onChange } = bind(route, "type", ["zoom"]);
  const type = route.get("type") || (answer?.type ?? "cpu");
  const memory = useMemoryTypes(type, answer);
  return (
    <>
      <Select label="Type" value={type} options={plainOptions(answer?.types)} onChange={onChange} />
      {memory.length === MEASURES.length && (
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
                ? (picked) => go(route.with({ query: withGroup(query, group, picked) }))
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
