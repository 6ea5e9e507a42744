// The merge that a view shows: asked for once, or followed live.

import { useEffect, useRef, useState } from "preact/hooks";
import { askToSignIn, type Params, savedToken } from "../api/client";
import { subscribe } from "../api/live";
import type { Answer } from "../api/types";
import { type Loading, useRequest } from "./request";
import { FILTERS, type Route } from "./route";

const POLL_MS = 2000;

export type LiveState = "Connecting…" | "Live" | "Reconnecting…" | "Polling" | "Paused";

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

function useSubscription<T extends Answer>(route: Route, view: View) {
  const [state, setState] = useState<{ data?: T; error?: string; live?: LiveState }>({});
  const request = route.get("live") && JSON.stringify(members(route, view));
  const paused = Boolean(route.get("paused"));
  const shown = useRef("");
  const [attempt, setAttempt] = useState(0);

  useEffect(() => {
    if (!request) return setState({});
    // A paused page keeps its picture only for as long as that is what it asks for.
    const stale = paused && shown.current !== request;
    shown.current = request;
    const enter = (live: LiveState) =>
      setState(({ data }) => ({ data: stale ? undefined : data, live }));
    enter(paused ? "Paused" : "Connecting…");
    if (paused) return;
    return subscribe<T>({
      base: location.href,
      members: JSON.parse(request),
      token: savedToken,
      onUpdate: (data) => setState({ data, live: "Live" }),
      // A proxy with default settings passes no WebSockets.
      onInterrupted: (opened) => enter(opened ? "Reconnecting…" : "Polling"),
      onRefused(code, error) {
        setState({ error });
        if (code === "unauthenticated") askToSignIn(error);
      },
    });
  }, [request, paused, attempt]);
  return { ...state, retry: () => setAttempt(attempt + 1) };
}

export function useMerge<T extends Answer>(route: Route, view: View): Merge<T> {
  const stream = useSubscription<T>(route, view);
  const polling = stream.live === "Polling";
  const stored = !route.get("live") || (stream.live === "Paused" && !stream.data);
  const request = useRequest<T>(
    "query",
    stored || polling ? mergeParams(route, view) : undefined,
    polling ? POLL_MS : 0,
  );
  return stored || polling ? { ...request, live: stream.live } : { ...request, ...stream };
}
