// Ranges that end at the present. Profiles arrive late, so such a range ends where all of them are
// in: its link then gives the same numbers later.

import { get, type Params } from "../api/client";
import type { Answer, SettledAnswer } from "../api/types";
import { isoTime } from "../graph/units";
import { Route, recentRange } from "./route";
import { absoluteTime, parseDuration, type Range, WINDOW_MS, windowStart } from "./times";

const POLL_MS = 1000;
/** The window that is under way ends within 10 s, and is stored soon after. */
const MOST_POLLS = 14;
/** A stopped view waits for the store until that has this much of what was on screen. */
const ENOUGH = 0.9;

/** For the side of a comparison that has this prefix. */
export function settledParams(route: Route, prefix = "") {
  return { query: route.get(`${prefix}query`) || route.get("query"), type: route.get("type") };
}

/** Where the collector does not say: it has no more for a window that ended a while ago. */
export function settledOr(answer: SettledAnswer | undefined): number {
  return answer ? Date.parse(answer.settled) : windowStart(Date.now()) - WINDOW_MS;
}

async function settledTime(route: Route, signal?: AbortSignal): Promise<number> {
  const asked = get<SettledAnswer>("settled", settledParams(route), signal);
  return settledOr(await asked.catch(() => undefined));
}

/** As `get`, for the default range as it is at this moment. */
export async function getRecent<T>(path: string, params: Params, signal?: AbortSignal): Promise<T> {
  const to = await settledTime(Route.of(params), signal);
  const from = absoluteTime(recentRange().from, to);
  return get<T>(path, { ...params, from, to: isoTime(to) }, signal);
}

function upTo(from: number, to: number): Range {
  return { from: isoTime(from), to: isoTime(Math.max(to, from + WINDOW_MS)) };
}

/** The range, less any end of it that profiles have yet to arrive for. */
export async function settledPart(route: Route, { from, to }: Range): Promise<Range> {
  return upTo(Date.parse(from), Math.min(Date.parse(to), await settledTime(route)));
}

/**
 * The stored range that holds what a live view showed. The store has only whole windows, so the last
 * few seconds are left out, unless they are much of the picture.
 */
export async function storedRange(
  route: Route,
  shown: Answer | undefined,
  signal: AbortSignal,
): Promise<Range> {
  if (!shown?.from || !shown.to) {
    const to = await settledTime(route, signal);
    return upTo(to - (parseDuration(route.get("live")) || 0), to);
  }
  const from = windowStart(Date.parse(shown.from));
  const end = windowStart(Date.parse(shown.to) + WINDOW_MS - 1);
  for (let polls = 1; ; polls++) {
    const settled = await settledTime(route, signal);
    const range = upTo(from, Math.min(settled, end));
    if (settled >= end || polls === MOST_POLLS) return range;
    const params = { ...route.filtered, ...range, format: "top", limit: 1 };
    const stored = await get<Answer>("query", params, signal).catch(() => undefined);
    if (!stored || (settled > from && stored.total >= ENOUGH * shown.total)) return range;
    await new Promise((resume) => setTimeout(resume, POLL_MS));
  }
}
