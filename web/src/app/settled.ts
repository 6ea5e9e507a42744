// Ranges that end at the present. Profiles arrive late, so such a range ends where all of them are
// in: its link then gives the same numbers later.

import { get, type Params } from "../api/client";
import type { Answer, SettledAnswer } from "../api/types";
import { isoTime } from "../graph/units";
import type { Shown } from "./merge";
import { Route, recentRange } from "./route";
import { absoluteTime, parseDuration, type Range, WINDOW_MS, windowStart } from "./times";

const POLL_MS = 1000;
/** The window that is under way ends within 10 s, and is stored soon after. */
const MOST_POLLS = 14;
/** A stopped view waits for the store until its total is off by no more than this share. */
const NEAR = 0.1;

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

/** The range, and how far its stored total is from that of the live view. */
async function tryRange(route: Route, { answer }: Shown, range: Range, signal: AbortSignal) {
  const params = { ...route.filtered, ...range, format: "top", limit: 1 };
  const stored = await get<Answer>("query", params, signal).catch(() => answer);
  return { range, off: Math.abs(stored.total - answer.total) };
}

/**
 * The stored range that is most like what a live view showed. The store has only whole windows, so
 * each end moves to one side or the other. The last window is waited for only if it matters.
 */
export async function storedRange(
  route: Route,
  shown: Shown | undefined,
  signal: AbortSignal,
): Promise<Range> {
  if (!shown?.answer.from || !shown.answer.to) {
    const to = await settledTime(route, signal);
    return upTo(to - (parseDuration(route.get("live")) || 0), to);
  }
  const from = windowStart(Date.parse(shown.answer.from));
  const end = windowStart(Date.parse(shown.answer.to) + WINDOW_MS - 1);
  let best = { range: upTo(from, from), off: Infinity };
  for (let polls = 1; ; polls++) {
    const to = Math.min(await settledTime(route, signal), end);
    for (const start of [from, from + WINDOW_MS].filter((start) => start < to)) {
      const tried = await tryRange(route, shown, upTo(start, to), signal);
      if (tried.off < best.off) best = tried;
    }
    const near = best.off <= NEAR * Math.abs(shown.answer.total);
    if (near || to === end || polls === MOST_POLLS || signal.aborted) return best.range;
    await new Promise((resume) => setTimeout(resume, POLL_MS));
  }
}
