// Times and durations in an address, in the forms that the API takes.

import { isoTime } from "../graph/units";

/** The store keeps time in windows of this length. */
export const WINDOW_MS = 10_000;

export interface Range {
  from: string;
  to: string;
}

export function windowStart(milliseconds: number): number {
  return Math.floor(milliseconds / WINDOW_MS) * WINDOW_MS;
}

const SECONDS: Record<string, number> = { w: 604_800, d: 86_400, h: 3600, m: 60, s: 1 };

/** "1h30m" in milliseconds, or NaN. */
export function parseDuration(text: string): number {
  if (!/^([\d.]+[wdhms])+$/.test(text)) return Number.NaN;
  const parts = [...text.matchAll(/([\d.]+)(\w)/g)];
  return parts.reduce((sum, [, size, unit]) => sum + Number(size) * SECONDS[unit] * 1000, 0);
}

function parseTime(text: string, now: number): number {
  if (text === "now") return now;
  if (text.startsWith("now-")) return now - parseDuration(text.slice("now-".length));
  // With no zone it is the reader's time. Date.parse takes a date alone as UTC, so that gets a time.
  const local = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?))?$/.exec(text);
  if (local) return Date.parse(`${local[1]}T${local[2] ?? "00:00"}`);
  if (!/^\d+(\.\d+)?$/.test(text)) return Number.NaN;
  // Unix time is in seconds, or in ms, µs or ns by its size.
  let seconds = Number(text);
  while (seconds >= 1e11 && Number.isFinite(seconds)) seconds /= 1000;
  return Math.round(seconds * 1000);
}

/** "now-1h", a local time or a Unix time as RFC 3339. Other text stays, for the collector to read or refuse. */
export function absoluteTime(text: string, now: number): string {
  const time = new Date(parseTime(text, now)).getTime();
  return Number.isNaN(time) ? text : isoTime(time);
}
