// Picks a time range.

import { recentRange } from "../app/route";
import type { Range } from "../app/times";
import { formatRange, isoTime } from "../graph/units";
import { Form, Menu } from "./controls";

const PRESETS: [length: string, label: string][] = [
  ["5m", "5 minutes"],
  ["15m", "15 minutes"],
  ["1h", "hour"],
  ["6h", "6 hours"],
  ["1d", "day"],
  ["7d", "7 days"],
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
      <Form class="choices" onSubmit={(_, length) => onChange(recentRange(length))}>
        {PRESETS.map(([length, label]) => (
          <button type="submit" key={length} value={length}>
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
