// A timeline whose totals are those of the range in the address.

import { useMemo, useRef } from "preact/hooks";
import type { Params } from "../api/client";
import type { Line, TimelineAnswer } from "../api/types";
import { type Loading, useRequest } from "./request";
import { WINDOW_MS, windowStart } from "./times";

export interface Timeline extends TimelineAnswer {
  /** Where the range starts, if that is within the first step. */
  start?: number;
}

function withTotals(drawn: TimelineAnswer, exact: TimelineAnswer): Timeline {
  const lines = drawn.lines.map((line): Line => {
    const same = ({ value, namespace }: Line) =>
      value === line.value && namespace === line.namespace;
    const { total = 0, held } = exact.lines.find(same) ?? {};
    return { ...line, total, held };
  });
  const rest = lines.reduce((left, { total }) => left - total, exact.total);
  const other = drawn.other && { ...drawn.other, total: rest, held: undefined };
  return { ...drawn, total: exact.total, lines, other, start: Date.parse(exact.from) };
}

/**
 * Round steps are the cheap ones, and the first may begin before the range. The totals then come
 * from a second answer, which has the range as its one step.
 */
export function useTimeline(
  path: "timeline" | "history",
  params: Params | undefined,
  everyMs = 0,
): Loading<Timeline> {
  const drawn = useRequest<TimelineAnswer>(path, params, everyMs);
  const from = windowStart(Date.parse(String(params?.from)));
  const windows = Math.ceil((Date.parse(String(params?.to)) - from) / WINDOW_MS);
  const early = !drawn.since && windows > 0 && Date.parse(drawn.data?.from ?? "") < from;
  const step = `${(windows * WINDOW_MS) / 1000}s`;
  const exact = useRequest<TimelineAnswer>(path, early ? { ...params, step, limit: 0 } : undefined);

  const whole = useMemo(
    () => (early ? drawn.data && exact.data && withTotals(drawn.data, exact.data) : drawn.data),
    [early, drawn.data, exact.data],
  );
  const last = useRef<Timeline>();
  if (!drawn.since && !(early && !exact.data && !exact.error)) last.current = whole;
  return { ...(early ? exact : drawn), data: last.current };
}
