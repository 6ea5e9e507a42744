// The values of a label, oldest first.

import type { Line } from "../api/types";

const VERSION = /^v?(\d+(?:\.\d+)*)(-[^+]+)?(\+.*)?$/i;
/** As `git describe` names a commit after a release. */
const DESCRIBED = /-\d+-g[0-9a-f]+/;
const byDigits = new Intl.Collator("en", { numeric: true }).compare;

/** A pre-release, such as 2.0-rc1, comes before its release. */
function byNumber(first: string, second: string): number {
  const [a, b] = [first, second].map((value) => VERSION.exec(value) ?? []);
  return byDigits(a[1], b[1]) || Number(!a[2]) - Number(!b[2]) || byDigits(first, second);
}

/** Version numbers say their own order. Others, such as hashes, go by when `lines` first has them. */
export function oldestFirst(values: string[], lines: Line[]): string[] {
  const isVersion = (value: string) => VERSION.test(value) && !DESCRIBED.test(value);
  if (values.every(isVersion)) return values.toSorted(byNumber);
  const starts = new Map<string, number>();
  for (const { value, points } of lines) {
    const start = points.findIndex((point) => point !== null);
    starts.set(value, Math.min(start, starts.get(value) ?? start));
  }
  const startOf = (value: string) => starts.get(value) ?? -1;
  return values.toSorted((a, b) => startOf(a) - startOf(b) || byDigits(a, b));
}
