// The stored profiles that match: open one, or merge them.

import { useState } from "preact/hooks";
import { withLabel } from "../api/selector";
import type { ProfilesAnswer, StoredProfile } from "../api/types";
import { useRequest } from "../app/request";
import { go } from "../app/route";
import { formatRange, formatValue } from "../graph/units";
import { Form, type Options, Select } from "../parts/controls";
import { Link } from "../parts/link";
import { Notices } from "../parts/notices";
import { type Column, Table } from "../parts/table";
import { bind, type ViewProps } from "./merge_views";

const LISTED = 1000;
const LABELS = ["service", "file", "pod", "container", "node", "version", "source"];
const SIZES: Options = [
  ["", "All profiles"],
  ...["10", "100", "1000"].map((n): [string, string] => [n, `A sample of ${n}`]),
];
const WEIGHTS: Options = [
  ["", "Of any weight"],
  ...["50", "25", "10", "5", "1"].map((n): [string, string] => [n, `The heaviest ${n}%`]),
];

export function ProfilesTab({ route }: ViewProps) {
  const [size, setSize] = useState(route.get("max_profiles"));
  const list = useRequest<ProfilesAnswer>(
    "profiles",
    {
      ...route.selection,
      max_profiles: "",
      limit: LISTED,
    },
    route.refreshMs,
  );
  const { profiles = [], unit = "", more } = list.data ?? {};
  const flame = route.with({ ...route.range, view: "", zoom: "", sort: "", live: "", paused: "" });
  const only = ({ id }: StoredProfile) =>
    flame.with({ query: withLabel(route.get("query"), "id", id), max_profiles: "", heaviest: "" });

  const columns: Column<StoredProfile>[] = [
    {
      title: "Time",
      order: (row) => Date.parse(row.from),
      cell: (row) => <Link to={only(row)}>{formatRange(row.from, row.to)}</Link>,
    },
    {
      title: "Total",
      class: "number",
      order: (row) => row.total,
      cell: (row) => formatValue(row.total, unit),
    },
    ...LABELS.filter((name) => profiles.some(({ labels }) => labels[name])).map((name) => {
      const value = ({ labels }: StoredProfile) => labels[name] ?? "";
      return { title: name[0].toUpperCase() + name.slice(1), order: value, cell: value };
    }),
  ];
  return (
    <>
      <Form class="toolbar" onSubmit={() => go(flame.with({ max_profiles: size }))}>
        <button type="submit" class="primary">
          Merge
        </button>
        <Select label="Sample size" value={size} options={SIZES} onChange={setSize} />
        <Select label="Weight" {...bind(route, "heaviest")} options={WEIGHTS} />
        {list.data && (
          <span class="faint">
            {more
              ? `The newest ${LISTED} are listed; Merge takes the rest too.`
              : `${profiles.length} match.`}
          </span>
        )}
      </Form>
      <Notices of={list} />
      {profiles.length > 0 && (
        <Table
          label="Profiles"
          columns={columns}
          rows={profiles}
          sort={route.get("sort") || "Time"}
          onSort={bind(route, "sort").onChange}
        />
      )}
    </>
  );
}
