// Tables of functions.

import { useMemo } from "preact/hooks";
import type { ChangeRow, DiffAnswer, Frame, FunctionRow, TopAnswer } from "../api/types";
import { frameLabel } from "../graph/graph";
import { frameTest } from "../graph/pattern";
import { formatChange, formatValue } from "../graph/units";
import { Amount, type Column, FrameName, Table } from "../parts/table";

interface Props<Answer> {
  answer: Answer;
  search: string;
  sort: string;
  onSort: (sort: string) => void;
  onPick?: (name: string) => void;
}

function useMatching<Row extends Frame>(rows: Row[], search: string): Row[] {
  return useMemo(() => rows.filter(frameTest(search)), [rows, search]);
}

function nameColumn(onPick: Props<unknown>["onPick"]): Column<Frame> {
  return {
    title: "Function",
    class: "wide",
    order: frameLabel,
    cell: (row) => <FrameName frame={row} onPick={onPick} />,
  };
}

export function TopTable({ answer, search, sort, onSort, onPick }: Props<TopAnswer>) {
  const amount = (title: string, order: (row: FunctionRow) => number): Column<FunctionRow> => ({
    title,
    order,
    class: "amounts",
    cell: (row) => (
      <Amount value={order(row)} share={order(row) / answer.total} unit={answer.unit} />
    ),
  });
  const columns = [
    amount("Self", (row) => row.self),
    amount("Total", (row) => row.total),
    nameColumn(onPick),
  ];
  const rows = useMatching(answer.functions, search);
  return <Table label="Functions" {...{ columns, rows, onSort }} sort={sort || "Self"} />;
}

function Change({ value, most, unit }: { value: number; most: number; unit: string }) {
  return (
    <span class={`change ${value > 0 ? "grew" : value < 0 ? "shrank" : "faint"}`}>
      <span>{formatChange(value, unit)}</span>
      <span class="bar">
        <span style={{ width: `${Math.min(Math.abs(value / most) || 0, 1) * 50}%` }} />
      </span>
    </span>
  );
}

export function ChangeTable({ answer, search, sort, onSort, onPick }: Props<DiffAnswer>) {
  const { unit, functions } = answer;
  const value = (
    title: string,
    order: (row: ChangeRow) => number,
    format = formatValue,
  ): Column<ChangeRow> => ({
    title,
    order,
    class: "number",
    cell: (row) => format(order(row), unit),
  });
  const columns: Column<ChangeRow>[] = [
    {
      title: "Change in self",
      class: "amounts",
      order: (row) => Math.abs(row.change),
      cell: (row) => <Change value={row.change} most={functions[0].change} unit={unit} />,
    },
    value("Base self", (row) => row.base_self),
    value("New self", (row) => row.self),
    value("Change in total", (row) => row.total_change, formatChange),
    nameColumn(onPick),
  ];
  const rows = useMatching(functions, search);
  return <Table label="Changes" {...{ columns, rows, onSort }} sort={sort || "Change in self"} />;
}
