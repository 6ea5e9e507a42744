// The merge that a view shows: asked for once, or followed live.

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { askToSignIn, type Params, savedToken } from "../api/client";
import { subscribe } from "../api/live";
import type { Answer } from "../api/types";
import { type Loading, useRequest } from "./request";
import { FILTERS, type Route } from "./route";

const POLL_MS = 2000;

export type LiveState =
  "Connecting…" | "Live" | "Stale" | "Reconnecting…" | "Polling" | "Pausing…" | "Paused";

export interface Merge<T> extends Loading<T> {
  live?: LiveState;
}

/** What a view wants of the merge: /query's own parameters. */
export type View = { format?: string; shape?: string; function?: string; limit?: number };

function members(route: Route, view: View): object {
  const given = Object.entries({
    ...view,
    query: route.get("query"),
    type: route.get("type"),
    window: route.get("live"),
    by: route.get("by"),
    ...route.pick(...FILTERS),
    // Deltas describe only the whole top-down tree.
    mode: Object.values(view).some(Boolean) ? "snapshots" : "deltas",
  });
  return Object.fromEntries(given.filter(([, value]) => value && String(value)));
}

export function mergeParams(route: Route, view: View): Params {
  return { ...route.filtered, ...view, by: route.get("by") };
}

export interface Shown {
  view: View;
  answer: Answer;
}

let latest: Shown | undefined;

/** What the page's live view shows, or showed as it stopped. */
export function shownLive(): Shown | undefined {
  return latest;
}

function useSubscription<T extends Answer>(route: Route, view: View) {
  const [state, setState] = useState<{ data?: T; error?: string; live?: LiveState }>({});
  const request = route.sliding && JSON.stringify(members(route, view));
  const [attempt, setAttempt] = useState(0);

  useEffect(() => {
    if (!request) return setState({});
    if (route.stopping) return;
    const enter = (live: LiveState) => setState(({ data }) => ({ data, live }));
    enter("Connecting…");
    return subscribe<T>({
      base: location.href,
      members: JSON.parse(request),
      token: savedToken,
      onUpdate: (data) => setState({ data, live: "Live" }),
      onStale: () => enter("Stale"),
      // A proxy with default settings passes no WebSockets.
      onInterrupted: (opened) => enter(opened ? "Reconnecting…" : "Polling"),
      onRefused(code, error) {
        setState({ error });
        if (code === "unauthenticated") askToSignIn(error);
      },
    });
  }, [request, route.stopping, attempt]);
  return { ...state, retry: () => setAttempt(attempt + 1) };
}

export function useMerge<T extends Answer>(route: Route, view: View): Merge<T> {
  const stream = useSubscription<T>(route, view);
  const polling = route.streaming && stream.live === "Polling";
  const stored = !route.sliding || polling;
  const request = useRequest<T>(
    "query",
    stored ? mergeParams(route, view) : undefined,
    polling ? POLL_MS : 0,
  );
  const merge: Merge<T> = stored ? request : { ...request, ...stream };

  // The picture stays while a stream and the store take over from each other.
  const shown = useRef<T>();
  if (merge.data || merge.error) shown.current = merge.data;
  useLayoutEffect(() => {
    if (!route.sliding) return;
    const answer = stream.live === "Connecting…" ? undefined : shown.current;
    latest = answer && { view, answer };
    return () => {
      latest = undefined;
    };
  }, [shown.current, route.sliding, stream.live]);

  const paused = merge.data || merge.error ? "Paused" : "Pausing…";
  const live = route.stopping ? "Pausing…" : route.streaming ? stream.live : paused;
  return { ...merge, data: shown.current, live: route.get("live") ? live : undefined };
}
