// Picks a time range. The result is always absolute, so that a link shows the same data later.

import { recentRange } from "../app/route";
import { formatRange, isoTime } from "../graph/units";
import { Form, Menu } from "./controls";

export interface Range {
  from: string;
  to: string;
}

const PRESETS: [minutes: number, label: string][] = [
  [5, "5 minutes"],
  [15, "15 minutes"],
  [60, "hour"],
  [360, "6 hours"],
  [1440, "day"],
  [10080, "7 days"],
];

/** As a datetime-local input holds it. */
function localTime(time: string): string {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return "";
  return isoTime(date.getTime() - date.getTimezoneOffset() * 60_000).slice(0, -1);
}

export function RangePicker({ from, to, onChange }: Range & { onChange: (range: Range) => void }) {
  const entered = (fields: FormData, name: string) => isoTime(Date.parse(String(fields.get(name))));
  return (
    <Menu label={from && to ? formatRange(from, to) : "Last 15 minutes"}>
      <Form
        class="choices"
        onSubmit={(_, minutes) => onChange(recentRange(Number(minutes) * 60_000))}
      >
        {PRESETS.map(([minutes, label]) => (
          <button type="submit" key={minutes} value={minutes}>
            Last {label}
          </button>
        ))}
      </Form>
      <Form
        key={from + to}
        class="fields"
        onSubmit={(fields) =>
          onChange({ from: entered(fields, "from"), to: entered(fields, "to") })
        }
      >
        <label>
          From{" "}
          <input
            type="datetime-local"
            name="from"
            step={1}
            required
            defaultValue={localTime(from)}
          />
        </label>
        <label>
          To{" "}
          <input type="datetime-local" name="to" step={1} required defaultValue={localTime(to)} />
        </label>
        <button type="submit" class="primary">
          Apply
        </button>
      </Form>
    </Menu>
  );
}
