// Two selections side by side: ranges, revisions, values of a label, or files.

import { useLayoutEffect, useState } from "preact/hooks";
import type { Params } from "../api/client";
import { withLabel, withoutLabel } from "../api/selector";
import type { Answer, DiffAnswer, LabelsAnswer, TimelineAnswer } from "../api/types";
import { rememberGraph } from "../app/recent";
import { useRequest } from "../app/request";
import { currentRoute, go, type Route } from "../app/route";
import { useTimeline } from "../app/timeline";
import { selectionOf } from "../app/uploads";
import { oldestFirst } from "../app/versions";
import { useZoomedGraph } from "../app/zoomed_graph";
import { formatValue, isoTime } from "../graph/units";
import { Chart } from "../parts/chart";
import { Form, Menu, type Options, plainOptions, Select } from "../parts/controls";
import { DownloadMenu } from "../parts/files";
import { Chip, FilterChips, FilterMenu } from "../parts/filters";
import { Notices } from "../parts/notices";
import { RangePicker } from "../parts/range_picker";
import { SelectorInput } from "../parts/selector_input";
import { dropTarget, FileButton, useUploads } from "../parts/uploads";
import { Flame } from "../views/flame";
import { ChangeTable } from "../views/top";
import { TypeSelect } from "./explore";
import {
  bind,
  FilterButtons,
  GranularitySwitch,
  openFunction,
  SearchBox,
  ShapeSwitch,
  type ViewProps,
} from "./merge_views";

const MOST_ROWS = 2000;
const MOST_DATED = 200;
const NORMALIZE: Options = [
  ["", "For each pod"],
  ["total", "Totals"],
  ["share", "Shares"],
];

/** The base is like the new side in whatever the address does not say. */
function sideOf(route: Route, prefix: string) {
  const field = (name: string) => route.get(prefix + name) || route.get(name);
  return { query: field("query") || "{}", from: field("from"), to: field("to") };
}

function baseParams(route: Route): Params {
  const { query, from, to } = sideOf(route, "base_");
  return { base_query: query, base_from: from, base_to: to };
}

/** The address with both sides in full. Revisions are found by the collector, so it has those. */
function spelledOut(route: Route, answer: DiffAnswer | undefined): Route {
  if (!route.get("previous") || !answer?.base || !answer.new) return route.with(baseParams(route));
  const side = (prefix: string, { query, from, to }: Answer): Params => ({
    [`${prefix}query`]: query,
    [`${prefix}from`]: from ?? "",
    [`${prefix}to`]: to ?? "",
  });
  return route.with({ ...side("base_", answer.base), ...side("", answer.new) });
}

interface SideProps extends ViewProps {
  title: string;
  prefix: string;
  diff?: DiffAnswer;
}

function Side({ route, title, prefix, diff }: SideProps) {
  const { query, ...range } = sideOf(spelledOut(route, diff), prefix);
  const timeline = useTimeline("timeline", {
    ...route.filtered,
    query,
    ...range,
    points: 100,
  });
  const change = (changes: Params, shared: Params = {}) => {
    const own = Object.entries(changes).map(([name, value]) => [prefix + name, value]);
    // The other side may have changed while this one's file was on its way.
    go(
      spelledOut(currentRoute(), diff).with({
        ...shared,
        previous: "",
        ...Object.fromEntries(own),
      }),
    );
  };
  const uploads = useUploads(route, (stored) => {
    const now = currentRoute();
    const hasType = stored.some(({ types }) => types.some(({ name }) => name === now.get("type")));
    // As in the plugin: two runs of a benchmark do the same work, however long they take.
    const twoFiles = /\bid="/.test(sideOf(now, prefix ? "" : "base_").query);
    change(selectionOf(stored), {
      type: hasType ? now.get("type") : stored[0].type,
      normalize: now.get("normalize") || (twoFiles ? "total" : ""),
    });
  });

  return (
    <section class="card" aria-label={title} {...dropTarget(uploads.take)}>
      <div class="toolbar">
        <h2>{title}</h2>
        <span class="end">
          <FileButton label="Files…" onFiles={uploads.take} />
          <RangePicker {...range} onChange={(picked) => change({ ...picked })} />
        </span>
      </div>
      <div class="toolbar">
        <SelectorInput
          label={`${title} selector`}
          value={query}
          range={range}
          onSubmit={(text) => change({ query: text || "{}" })}
        />
      </div>
      {uploads.status}
      <Notices of={timeline} quiet />
      {timeline.data && (
        <Chart answer={timeline.data} height={90} onSelect={(picked) => change({ ...picked })} />
      )}
    </section>
  );
}

function LabelMenu({ route }: ViewProps) {
  const [name, setName] = useState("version");
  const range = route.pick("from", "to");
  const query = `{${withoutLabel(route.get("query"), name).join(", ")}}`;
  const names = useRequest<LabelsAnswer>("labels", { ...range, query }).data?.names;
  const listed = useRequest<LabelsAnswer>("labels", { ...range, query, name }).data?.values;
  const timeline = useRequest<TimelineAnswer>("timeline", {
    ...route.pick("from", "to", "type"),
    query,
    group_by: name,
    limit: MOST_DATED,
  });
  const values = oldestFirst(listed ?? [], timeline.data?.lines ?? []);
  const [pickedBase, setBase] = useState("");
  const [pickedOther, setOther] = useState("");
  const base = values.includes(pickedBase) ? pickedBase : (values.at(-2) ?? "");
  const other = values.includes(pickedOther) ? pickedOther : (values.at(-1) ?? "");
  const compare = () => {
    const sides = {
      base_query: withLabel(query, name, base),
      query: withLabel(query, name, other),
    };
    go(route.with({ ...sides, base_from: "", base_to: "", previous: "" }));
  };
  return (
    <Menu label="Two values of a label">
      <Form class="fields" onSubmit={compare}>
        <Select label="Label" value={name} options={plainOptions(names)} onChange={setName} />
        <span class="faint">Base</span>
        <Select label="Base value" value={base} options={plainOptions(values)} onChange={setBase} />
        <span class="faint">New</span>
        <Select
          label="New value"
          value={other}
          options={plainOptions(values)}
          onChange={setOther}
        />
        <button type="submit" class="primary">
          Compare
        </button>
      </Form>
    </Menu>
  );
}

function Presets({ route }: ViewProps) {
  const same = route.with({ base_query: "", base_from: "", base_to: "", previous: "", zoom: "" });
  const [from, to] = [Date.parse(route.get("from")), Date.parse(route.get("to"))];
  const earlier = (by: number) =>
    go(same.with({ base_from: isoTime(from - by), base_to: isoTime(to - by) }));
  return (
    <>
      <span class="faint">Compare with</span>
      <button type="button" onClick={() => earlier(to - from)}>
        The range before
      </button>
      <button type="button" onClick={() => earlier(86_400_000)}>
        A day earlier
      </button>
      <button type="button" onClick={() => go(same.with({ previous: "true" }))}>
        The previous revision
      </button>
      <LabelMenu route={route} />
    </>
  );
}

export function ComparePage({ route }: ViewProps) {
  const previous = route.get("previous");
  const sides = previous ? { previous } : baseParams(route);
  const params = { ...route.filtered, ...sides, ...route.pick("normalize", "by", "shape") };
  const wanted = { ...params, format: "flamegraph", limit: MOST_ROWS };
  const diff = useRequest<DiffAnswer>("diff", wanted);
  const zoom = route.get("zoom");
  const { graph, detail } = useZoomedGraph(diff.data, zoom, "diff", wanted);
  const answer = diff.data;
  useLayoutEffect(() => {
    if (!answer?.functions.length) return;
    const totals = [answer.base_total, answer.total].map((total) =>
      formatValue(total, answer.unit),
    );
    rememberGraph(route, answer.type, totals.join(" → "));
  }, [answer]);

  const actions = (name: string) => <FilterButtons route={route} name={name} />;
  return (
    <>
      <div class="toolbar">
        <Presets route={route} />
        <span class="end">
          <TypeSelect route={route} answer={answer?.new} />
          <Select label="Normalize" {...bind(route, "normalize")} options={NORMALIZE} />
        </span>
      </div>
      <div class="sides">
        <Side route={route} diff={answer} title="Base" prefix="base_" />
        <Side route={route} diff={answer} title="New" prefix="" />
      </div>
      <section class="card" aria-label="Difference">
        <div class="toolbar">
          <SearchBox route={route} />
          <ShapeSwitch route={route} />
          <GranularitySwitch route={route} />
          <span class="end">
            <FilterMenu route={route} />
            <DownloadMenu path="diff" params={params} />
          </span>
        </div>
        {previous && (
          <div class="chips">
            <Chip
              name="Previous revision"
              value={answer?.base?.query ?? ""}
              onRemove={() => go(route.with({ previous: "" }))}
            />
          </div>
        )}
        <FilterChips route={route} />
        <Notices of={diff} />
        <Notices of={detail} quiet />
        {graph && answer && (
          <>
            <div class="half">
              <Flame
                {...{ graph, zoom, actions }}
                onZoom={bind(route, "zoom").onChange}
                color=""
                patterns={[route.get("search"), ...route.all("highlight")]}
              />
            </div>
            <ChangeTable
              answer={answer}
              search={route.get("search")}
              sort={route.get("sort")}
              onSort={bind(route, "sort").onChange}
              onPick={(name) => openFunction(route, name)}
            />
          </>
        )}
      </section>
    </>
  );
}
