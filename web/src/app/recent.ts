// The flame graphs that were built in this browser, newest first.

import type { Route } from "./route";

export interface Recent {
  href: string;
  query: string;
  baseQuery?: string;
  type: string;
  from: string;
  to: string;
  total: string;
  built: string;
}

const KEY = "kiln-history";
const MOST = 200;

export function recentGraphs(): Recent[] {
  return JSON.parse(localStorage.getItem(KEY) ?? "[]");
}

export function forgetGraphs(): void {
  localStorage.removeItem(KEY);
}

export function rememberGraph(route: Route, type: string, total: string): void {
  const { href } = route.with({ zoom: "", search: "", color: "" });
  const query = route.get("query") || "{}";
  const entry: Recent = {
    href,
    query,
    baseQuery: route.get("page") === "compare" ? route.get("base_query") || query : undefined,
    type,
    total,
    from: route.get("from"),
    to: route.get("to"),
    built: new Date().toISOString(),
  };
  const others = recentGraphs().filter((other) => other.href !== href);
  localStorage.setItem(KEY, JSON.stringify([entry, ...others].slice(0, MOST)));
}
