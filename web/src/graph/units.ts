// Values and times as people read them.

type Scale = [factor: number, symbol: string][];

const TIME: Scale = [
  [1, "ns"],
  [1e3, "µs"],
  [1e6, "ms"],
  [1e9, "s"],
  [3600e9, "h"],
];
const SIZE: Scale = ["B", "KiB", "MiB", "GiB", "TiB"].map((symbol, i) => [1024 ** i, symbol]);

const UNITS = new Map<string, [Scale, number]>([
  ...["nanoseconds", "microseconds", "milliseconds", "seconds", "hours"].map(
    (name, i): [string, [Scale, number]] => [name, [TIME, TIME[i][0]]],
  ),
  ...["bytes", "kilobytes", "megabytes", "gigabytes", "terabytes"].map(
    (name, i): [string, [Scale, number]] => [name, [SIZE, SIZE[i][0]]],
  ),
]);

function formatNumber(value: number): string {
  const size = Math.abs(value);
  if (size > 0 && size < 0.001) return value.toPrecision(1);
  const digits = size >= 99.95 ? 0 : size >= 9.995 ? 1 : size >= 0.1 ? 2 : 3;
  return digits ? value.toFixed(digits) : Math.round(value).toLocaleString("en-US");
}

/** A snapshot type's points are in its own unit, and its totals are averages over time. */
export function isSnapshot({ rate_unit }: { rate_unit: string }): boolean {
  return rate_unit !== "cores" && !rate_unit.endsWith("/s");
}

export function formatShare(share: number): string {
  return `${(Number.isFinite(share) ? share * 100 : 0).toFixed(1)}%`;
}

export function formatValue(value: number, unit: string): string {
  if (!Number.isFinite(value)) return "–";
  if (value === 0) return "0";
  if (unit === "share") return `${formatNumber(value * 100)}%`;
  if (unit === "cores") return `${formatNumber(value)} cores`;
  if (unit.endsWith("/s")) return `${formatValue(value, unit.slice(0, -2))}/s`;
  if (unit === "millicount") return formatValue(value / 1e3, "count");
  if (unit === "microcount") return formatValue(value / 1e6, "count");

  const known = UNITS.get(unit);
  if (!known) {
    const number = Number.isInteger(value) ? value.toLocaleString("en-US") : formatNumber(value);
    return unit === "count" ? number : `${number} ${unit}`;
  }
  const [scale, factor] = known;
  const [size, symbol] = scale.findLast(([step]) => Math.abs(value * factor) >= step) ?? scale[0];
  const shown = (value * factor) / size;
  return `${size === 1 && Number.isInteger(shown) ? shown : formatNumber(shown)} ${symbol}`;
}

export function formatChange(change: number, unit: string): string {
  return (change > 0 ? "+" : change < 0 ? "−" : "") + formatValue(Math.abs(change), unit);
}

const TIME_PARTS: Intl.DateTimeFormatOptions = {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
};
const THIS_YEAR = new Intl.DateTimeFormat(undefined, TIME_PARTS);
const ANY_YEAR = new Intl.DateTimeFormat(undefined, { ...TIME_PARTS, year: "numeric" });

function formatFor(date: Date): Intl.DateTimeFormat {
  return date.getFullYear() === new Date().getFullYear() ? THIS_YEAR : ANY_YEAR;
}

/** In the reader's time zone. Text that is no time is shown as it is. */
export function formatTime(time: string): string {
  const date = new Date(time);
  return Number.isNaN(Date.parse(time)) ? time : formatFor(date).format(date);
}

export function formatRange(from: string, to: string): string {
  if (Number.isNaN(Date.parse(from) + Date.parse(to))) return `${from} – ${to}`;
  return formatFor(new Date(from)).formatRange(new Date(from), new Date(to));
}

/** RFC 3339, to the second. */
export function isoTime(milliseconds: number): string {
  return new Date(milliseconds).toISOString().replace(/\.\d+Z/, "Z");
}
