// An exported page: the viewer, on the data that lib/formats/html.c puts beside it.

import "./styles/app.css";
import { render } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { DiffAnswer, GraphAnswer, TopAnswer } from "./api/types";
import { Graph } from "./graph/graph";
import { formatRange } from "./graph/units";
import {
  COLOR_MODES,
  type Options,
  Search,
  Segments,
  Select,
  SHAPES,
  Tabs,
} from "./parts/controls";
import { Warnings } from "./parts/notices";
import { Logo, restoreTheme, ThemeButton } from "./parts/theme";
import { Flame } from "./views/flame";
import { ChangeTable, TopTable } from "./views/top";
import { CallTree } from "./views/tree";

interface Sheet {
  name: string;
  table: TopAnswer | DiffAnswer;
  graph: GraphAnswer;
  /** Only beside a top-down graph. */
  inverted?: GraphAnswer;
}

const VIEWS: Options = [
  ["", "Flame graph"],
  ["top", "Top"],
  ["tree", "Call tree"],
];

function SheetView({ sheet }: { sheet: Sheet }) {
  const [view, setView] = useState("");
  const [shape, setShape] = useState("");
  const [color, setColor] = useState("");
  const [search, setSearch] = useState("");
  const [zoom, onZoom] = useState("");
  const [sort, onSort] = useState("");
  const graph = useMemo(() => new Graph((shape && sheet.inverted) || sheet.graph), [sheet, shape]);
  const { table } = sheet;
  const compares = "normalize" in table;

  return (
    <section class="card">
      {!compares && <Tabs label="View" value={view} options={VIEWS} onChange={setView} />}
      <div class="toolbar">
        <Search value={search} onChange={setSearch} />
        {sheet.inverted && view !== "top" && (
          <Segments label="Direction" value={shape} options={SHAPES} onChange={setShape} />
        )}
        {!compares && !view && (
          <Select label="Colours" value={color} options={COLOR_MODES} onChange={setColor} />
        )}
        <span class="end faint">
          {table.type}
          {compares
            ? `, normalized by ${table.normalize}`
            : table.from && table.to && `, ${formatRange(table.from, table.to)}`}
        </span>
      </div>
      <Warnings warnings={table.warnings} />
      {!view && (
        <div class={compares ? "half" : undefined}>
          <Flame {...{ graph, zoom, onZoom, color }} patterns={[search]} />
        </div>
      )}
      {view === "tree" && <CallTree {...{ graph, zoom, onZoom, search }} />}
      {view === "top" && <TopTable answer={table} {...{ search, sort, onSort }} />}
      {compares && <ChangeTable answer={table} {...{ search, sort, onSort }} />}
    </section>
  );
}

function Report({ title, sheets }: { title: string; sheets: Sheet[] }) {
  const [shown, setShown] = useState("0");
  const options: Options = sheets.map(({ name }, index) => [String(index), name]);
  return (
    <div class="app">
      <header>
        <span class="logo">
          <Logo />
        </span>
        <h1>{title}</h1>
        <span class="end">
          {sheets.length > 1 && (
            <Select label="Profile" value={shown} options={options} onChange={setShown} />
          )}
          <ThemeButton />
        </span>
      </header>
      <main>
        <SheetView key={shown} sheet={sheets[Number(shown)]} />
      </main>
    </div>
  );
}

restoreTheme();
const report = JSON.parse(document.getElementById("report")?.textContent ?? "");
document.title = `${report.title} · Kiln`;
render(<Report {...report} />, document.body.appendChild(document.createElement("div")));
