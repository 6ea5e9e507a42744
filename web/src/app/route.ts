// The address bar holds all that a view shows, so every view is a link and Back works. The names
// that also go to the collector are the API's own.

import { useEffect, useState } from "preact/hooks";
import { type Params, toSearch } from "../api/client";
import { isoTime } from "../graph/units";

export const FILTERS = ["show", "hide", "show_from", "hide_frames"];
const SELECTION = ["query", "type", "from", "to", "heaviest", "max_profiles"];
const DEFAULT_RANGE_MS = 15 * 60_000;
const MOVED = "kiln-route";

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

  /** Which profiles are merged. */
  get selection(): Params {
    return this.pick(...SELECTION);
  }

  /** The same, with the stack filters. */
  get filtered(): Params {
    return this.pick(...SELECTION, ...FILTERS);
  }

  /** "" and undefined remove a parameter. */
  with(changes: Params): Route {
    return Route.of({ ...this.pick(...this.search.keys()), ...changes });
  }

  get href(): string {
    return `?${this.search}`;
  }
}

export function go(route: Route, replace = false): void {
  history[replace ? "replaceState" : "pushState"](null, "", route.href);
  dispatchEvent(new Event(MOVED));
}

/** The range that ends now. */
export function recentRange(milliseconds = DEFAULT_RANGE_MS): { from: string; to: string } {
  const to = Math.ceil(Date.now() / 10_000) * 10_000;
  return { from: isoTime(to - milliseconds), to: isoTime(to) };
}

export function useRoute(): Route {
  const read = () => new Route(new URLSearchParams(location.search));
  const [route, setRoute] = useState(read);
  useEffect(() => {
    const listening = new AbortController();
    for (const name of ["popstate", MOVED]) {
      addEventListener(name, () => setRoute(read()), { signal: listening.signal });
    }
    setRoute(read());
    return () => listening.abort();
  }, []);
  return route;
}
