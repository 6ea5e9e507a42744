// One selection of profiles: its timeline, and the views of its merge.

import type { ComponentType } from "preact";
import { withGroup } from "../api/selector";
import type { Answer, LabelsAnswer, TypesAnswer } from "../api/types";
import { useRequest } from "../app/request";
import { go, recentRange } from "../app/route";
import { useTimeline } from "../app/timeline";
import { Chart, MOST_LINES } from "../parts/chart";
import { type Options, plainOptions, Segments, Select, Tabs } from "../parts/controls";
import { Notices } from "../parts/notices";
import { SelectorInput } from "../parts/selector_input";
import { CallersTab, HistoryTab } from "./function_views";
import { LiveControls, showRange } from "./live_controls";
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
  const range = route.sliding ? { ...recentRange() } : route.range;
  const query = route.get("query");
  const group = route.get("group_by");
  const timeline = useTimeline(
    "timeline",
    { ...route.filtered, ...range, group_by: group, limit: MOST_LINES },
    route.refreshMs,
  );
  const chosen = timeline.data?.types?.length && !timeline.since ? timeline.data.type : undefined;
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
          <LiveControls route={route} type={chosen} />
        </div>
        <Notices of={timeline} quiet />
        {timeline.data && (
          <Chart
            answer={timeline.data}
            height={110}
            onSelect={(picked) => showRange(route, picked)}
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
