// The choice of a range, or of a live window in its place.

import { useEffect } from "preact/hooks";
import { shownLive } from "../app/merge";
import { currentRoute, go, PAUSING, type Route, SWITCHING_OFF } from "../app/route";
import { settledPart, storedRange } from "../app/settled";
import type { Range } from "../app/times";
import { type Options, Select } from "../parts/controls";
import { RangePicker } from "../parts/range_picker";
import { bind, type ViewProps } from "./merge_views";

const WINDOWS: Options = [
  ["10s", "Last 10 s"],
  ["60s", "Last minute"],
  ["300s", "Last 5 minutes"],
  ["900s", "Last 15 minutes"],
];

const OFF = { live: "", paused: "" };

/** Shows a range that was dragged out on a timeline. */
export async function showRange(route: Route, range: Range): Promise<void> {
  go(route.with({ ...(route.streaming ? await settledPart(route, range) : range), ...OFF }));
}

/** Ends a stop by putting the range that was on screen in the address. */
function useStop(route: Route): void {
  useEffect(() => {
    if (!route.stopping) return;
    const stop = new AbortController();
    const after = route.get("paused") === PAUSING ? { paused: "1" } : OFF;
    storedRange(route, shownLive(), stop.signal).then((range) => {
      if (!stop.signal.aborted) go(currentRoute().with({ ...range, ...after }), true);
    });
    return () => stop.abort();
  }, [route.get("paused")]);
}

/** `type` is the one that the data chose, where the address has none. */
export function LiveControls({ route, type }: ViewProps & { type?: string }) {
  useStop(route);
  const paused = route.get("paused");
  const on = Boolean(route.get("live")) && paused !== SWITCHING_OFF;
  // A subscription does not choose a type, and its window may hold none to choose from.
  const kept = { type: route.get("type") || type };
  useEffect(() => {
    if (on && !route.get("type") && type) go(currentRoute().with(kept), true);
  }, [route, type]);

  const toggle = () => {
    if (!on) go(route.with({ ...kept, live: "60s", paused: "", max_profiles: "", heaviest: "" }));
    else go(route.with(route.streaming || route.stopping ? { paused: SWITCHING_OFF } : OFF));
  };
  return (
    <>
      {route.get("live") ? (
        <>
          <Select label="Window" {...bind(route, "live", ["paused"])} options={WINDOWS} />
          <button
            type="button"
            onClick={() => go(route.with({ paused: paused ? "" : PAUSING }), true)}
          >
            {paused ? "Resume" : "Pause"}
          </button>
        </>
      ) : (
        <RangePicker
          from={route.get("from")}
          to={route.get("to")}
          onChange={(range) => go(route.with({ ...range }))}
        />
      )}
      <button type="button" class="switch" role="switch" aria-checked={on} onClick={toggle}>
        Live
      </button>
    </>
  );
}
