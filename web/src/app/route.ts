// The address bar holds all that a view shows, so every view is a link and Back works. The names
// that also go to the collector are the API's own.

import { useLayoutEffect, useState } from "preact/hooks";
import { type Params, toSearch } from "../api/client";
import { absoluteTime, type Range } from "./times";

export const FILTERS = ["show", "hide", "show_from", "hide_frames"];
const SELECTION = ["query", "type", "heaviest", "max_profiles"];
const REFRESH_MS = 5000;
const MOVED = "kiln-route";

/** The prefixes of a comparison's parameters. Other pages have only the first. */
export const SIDES = ["", "base_"];

/** Values of `paused` while the range that was on screen is being found. */
export const PAUSING = "soon";
export const SWITCHING_OFF = "off";

export class Route {
  constructor(private readonly search: URLSearchParams) {}

  static of(params: Params): Route {
    return new Route(new URLSearchParams(toSearch(params)));
  }

  get(name: string): string {
    return this.search.get(name) ?? "";
  }

  all(name: string): string[] {
    return this.search.getAll(name);
  }

  pick(...names: string[]): Params {
    return Object.fromEntries(names.map((name) => [name, this.all(name)]));
  }

  /** Live, and not paused. */
  get streaming(): boolean {
    return Boolean(this.get("live")) && !this.get("paused");
  }

  /** No longer streaming, and not yet showing a stored range. */
  get stopping(): boolean {
    return Boolean(this.get("live")) && [PAUSING, SWITCHING_OFF].includes(this.get("paused"));
  }

  /** The address has a sliding window in place of a range. */
  get sliding(): boolean {
    return this.streaming || this.stopping;
  }

  /** How often to ask again for what has no stream of its own; 0 is never. */
  get refreshMs(): number {
    return this.streaming ? REFRESH_MS : 0;
  }

  /** The sliding window, if any. A paused page holds the range that it stopped at. */
  get range(): Params {
    return this.sliding ? { from: `now-${this.get("live")}`, to: "now" } : this.pick("from", "to");
  }

  /** Which profiles are merged. */
  get selection(): Params {
    return { ...this.pick(...SELECTION), ...this.range };
  }

  /** The same, with the stack filters. */
  get filtered(): Params {
    return { ...this.selection, ...this.pick(...FILTERS) };
  }

  /** "" and undefined remove a parameter. */
  with(changes: Params): Route {
    return Route.of({ ...this.pick(...this.search.keys()), ...changes });
  }

  get href(): string {
    return `?${this.search}`;
  }
}

/** Relative times are fixed here, so that a link shows the same data later. A range that ends
 * "now" is left to FixedTimes, which asks the collector. */
function record(route: Route, replace: boolean): void {
  const now = Date.now();
  const changed = SIDES.filter((prefix) => route.get(`${prefix}to`) !== "now")
    .flatMap((prefix) => [`${prefix}from`, `${prefix}to`])
    .map((name) => [name, absoluteTime(route.get(name), now)])
    .filter(([name, time]) => time !== route.get(name));
  if (replace && !changed.length && route.href === currentRoute().href) return;
  const { href } = route.with(Object.fromEntries(changed));
  history[replace ? "replaceState" : "pushState"](null, "", href);
}

export function currentRoute(): Route {
  return new Route(new URLSearchParams(location.search));
}

export function go(route: Route, replace = false): void {
  record(route, replace);
  dispatchEvent(new Event(MOVED));
}

/** The range that ends now. */
export function recentRange(length = "15m"): Range {
  return { from: `now-${length}`, to: "now" };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(() => {
    record(currentRoute(), true);
    return currentRoute();
  });
  useLayoutEffect(() => {
    const listening = new AbortController();
    for (const name of ["popstate", MOVED]) {
      addEventListener(name, () => setRoute(currentRoute()), { signal: listening.signal });
    }
    return () => listening.abort();
  }, []);
  return route;
}
