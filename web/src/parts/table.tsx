// A table that sorts by any column, and shows a page of rows at a time.

import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Frame } from "../api/types";
import { functionOf, shortPlace } from "../graph/graph";
import { formatShare, formatValue } from "../graph/units";
import { Guard } from "./guard";

const PAGE = 100;

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  /** Numbers sort largest first, and text from A. */
  order?: (row: Row) => number | string;
  class?: string;
}

interface Props<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  /** A column's title, with "-" before it to reverse. "" is the rows' own order. */
  sort?: string;
  onSort?: (sort: string) => void;
}

function sorted<Row>(rows: Row[], order: Column<Row>["order"], reversed: boolean): Row[] {
  if (!order) return rows;
  const result = rows.toSorted((first, second) => {
    const [a, b] = [order(first), order(second)];
    return typeof a === "number" ? Number(b) - a : Number(a > b) - Number(a < b);
  });
  return reversed ? result.reverse() : result;
}

function Cell<Row>({ column, row }: { column: Column<Row>; row: Row }) {
  return <>{column.cell(row)}</>;
}

const unknown = (cause: string) => <span title={cause}>–</span>;

export function Table<Row>({ label, columns, rows, sort = "", onSort }: Props<Row>) {
  const [shown, setShown] = useState(PAGE);
  const reversed = sort.startsWith("-");
  const by = columns.find(({ title }) => title === sort.replace(/^-/, ""));
  const ordered = useMemo(() => sorted(rows, by?.order, reversed), [rows, sort]);
  const isText = rows.length > 0 && typeof by?.order?.(rows[0]) === "string";
  const direction = reversed === isText ? "descending" : "ascending";

  return (
    <div class="table">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th
                key={column.title}
                class={column.class}
                aria-sort={column === by ? direction : undefined}
              >
                {column.order && onSort ? (
                  <button
                    type="button"
                    onClick={() => onSort(sort === column.title ? `-${sort}` : column.title)}
                  >
                    {column.title}
                  </button>
                ) : (
                  column.title
                )}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {ordered.slice(0, shown).map((row, index) => (
            <tr key={index}>
              {columns.map((column) => (
                <td key={column.title} class={column.class}>
                  <Guard fallback={unknown}>
                    <Cell column={column} row={row} />
                  </Guard>
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > shown && (
        <button type="button" class="more" onClick={() => setShown(shown * 3)}>
          Show more ({(rows.length - shown).toLocaleString("en-US")} left)
        </button>
      )}
    </div>
  );
}

/** A value, its share of the whole, and a bar for that. */
export function Amount({ value, share, unit }: { value: number; share: number; unit: string }) {
  const width = Number.isFinite(share) ? Math.min(Math.abs(share), 1) : 0;
  return (
    <span class={value ? "amount" : "amount faint"}>
      <span>{formatValue(value, unit)}</span>
      <span class="faint">{formatShare(share)}</span>
      <span class="bar">
        <span style={{ width: `${width * 100}%` }} />
      </span>
    </span>
  );
}

export function FrameName({ frame, onPick }: { frame: Frame; onPick?: (name: string) => void }) {
  const name = frame.line ? frame.name : functionOf(frame);
  const place = frame.line ? `${frame.file ?? ""}:${frame.line}` : frame.file;
  return (
    <span class="frame" title={place ? `${frame.name}\n${place}` : frame.name}>
      {onPick ? (
        <button type="button" class="link" onClick={() => onPick(functionOf(frame))}>
          {name}
        </button>
      ) : (
        <span>{name}</span>
      )}
      {frame.kind !== "native" && <span class="tag">{frame.kind}</span>}
      {place && <span class="place">{shortPlace(frame)}</span>}
    </span>
  );
}
