// The files that were dropped on the UI, of every type and time.

import { useEffect } from "preact/hooks";
import { get } from "../api/client";
import type { ProfilesAnswer, StoredProfile, TypesAnswer, UploadAnswer } from "../api/types";
import { go, Route } from "../app/route";
import { useTask } from "../app/task";
import { MOST_FILES, selectionOf } from "../app/uploads";
import { formatValue } from "../graph/units";
import { Link } from "../parts/link";
import { Notices } from "../parts/notices";
import { type Column, Table } from "../parts/table";
import { bind, type ViewProps } from "./merge_views";

const EVERY_FILE = { query: '{source="upload", file!=""}', from: "1", to: "2255-01-01T00:00:00Z" };
const LISTED = 5000;

interface StoredFile extends StoredProfile {
  /** By type, as text. */
  totals: Map<string, string>;
}

async function listFiles(id: string[], signal: AbortSignal) {
  const { types } = await get<TypesAnswer>("types", { ...EVERY_FILE, id }, signal);
  const lists = await Promise.all(
    [...new Set(types.map(({ name }) => name))].map((type) =>
      get<ProfilesAnswer>("profiles", { ...EVERY_FILE, id, type, limit: LISTED }, signal),
    ),
  );
  const files = new Map<string, StoredFile>();
  for (const { type, unit, profiles } of lists) {
    for (const profile of profiles) {
      const file = files.get(profile.id) ?? { ...profile, totals: new Map() };
      file.totals.set(type, formatValue(profile.total, unit));
      files.set(profile.id, file);
    }
  }
  const warnings = lists.some(({ more }) => more)
    ? [`Only the newest ${LISTED} files of each type are listed.`]
    : [];
  return { files: [...files.values()], warnings };
}

/** In the reader's time zone, as the plugin's `list` has it. */
function fullDate({ from }: StoredFile): string {
  const time = new Date(from);
  const local = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return local.toISOString().slice(0, 19).replace("T", " ");
}

function explore(files: StoredFile[], type = ""): Route {
  return Route.of({ page: "explore", ...selectionOf(files), type });
}

function compare(files: StoredFile[]): Route {
  const [base, other] = files
    .toSorted((a, b) => Date.parse(a.from) - Date.parse(b.from))
    .map((file) => selectionOf([file]));
  const earlier = { base_query: base.query, base_from: base.from, base_to: base.to };
  return Route.of({ page: "compare", ...earlier, ...other, normalize: "total" });
}

/** Where to go once files are stored. */
export function routeToStored(stored: UploadAnswer[]): Route {
  return stored.length > 1
    ? Route.of({ page: "files", id: stored.map(({ id }) => id) })
    : Route.of({ page: "explore", ...selectionOf(stored), type: stored[0].type });
}

const NAME: Column<StoredFile> = {
  title: "File",
  class: "whole",
  order: ({ labels }) => labels.file,
  cell: (file) => (
    <Link class="service" to={explore([file])}>
      {file.labels.file}
    </Link>
  ),
};
const TIME: Column<StoredFile> = {
  title: "Taken",
  order: ({ from }) => Date.parse(from),
  cell: fullDate,
};
const NAMESPACE: Column<StoredFile> = {
  title: "Namespace",
  order: ({ labels }) => labels.namespace ?? "",
  cell: ({ labels }) => labels.namespace,
};
const TOTALS: Column<StoredFile> = {
  title: "Holds",
  class: "totals",
  cell: (file) =>
    [...file.totals].map(([type, total]) => (
      <Link key={type} to={explore([file], type)}>
        <span class="faint">{type}</span> {total}
      </Link>
    )),
};

export function FilesPage({ route }: ViewProps) {
  const ids = route.all("id");
  const [list, start] = useTask<Awaited<ReturnType<typeof listFiles>>>();
  useEffect(() => start((signal) => listFiles(ids, signal)), [ids.join()]);

  const words = route.get("search").toLowerCase().split(" ");
  const files = (list.data?.files ?? []).filter((file) => {
    const text = [file.labels.file, fullDate(file), file.labels.namespace].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
  const hasNamespaces = files.some(({ labels }) => labels.namespace);
  return (
    <section class="card narrow stacked" aria-label="Files">
      <div class="toolbar">
        <input
          type="search"
          class="search"
          aria-label="Search"
          placeholder="Search names and dates"
          value={route.get("search")}
          onInput={(event) => go(route.with({ search: event.currentTarget.value }), true)}
        />
        <span class="end">
          {ids.length > 0 && (
            <Link class="button" to={route.with({ id: "" })}>
              All files
            </Link>
          )}
          {files.length === 2 && (
            <Link class="button" to={compare(files)}>
              Compare these
            </Link>
          )}
          {files.length > 1 && files.length <= MOST_FILES && (
            <Link class="button" to={explore(files)}>
              Merge these
            </Link>
          )}
        </span>
      </div>
      <Notices of={list} />
      {files.length > 0 ? (
        <Table
          label="Files"
          columns={[NAME, TIME, ...(hasNamespaces ? [NAMESPACE] : []), TOTALS]}
          rows={files}
          sort={route.get("sort") || TIME.title}
          onSort={bind(route, "sort").onChange}
        />
      ) : (
        list.data && (
          <p class="empty">
            {list.data.files.length ? "No file matches." : "Drop profile files on any page."}
          </p>
        )
      )}
    </section>
  );
}
