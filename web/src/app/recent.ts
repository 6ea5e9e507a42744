// The flame graphs that the present user built in this browser, newest first.

import { type Caller, currentCaller } from "../api/caller";
import type { Route } from "./route";
import { withStorage } from "./storage";

export interface Recent {
  href: string;
  total: string;
  built: string;
}

interface Saved extends Pick<Caller, "id" | "read"> {
  graphs: Recent[];
}

const KEY = "kiln-history";
const MOST = 200;

/** These change how a graph looks, and not what it holds. */
const LOOKS = ["zoom", "search", "color", "highlight", "sort", "group_by", "function"];

function belongsTo(saved: Saved, { id, read }: Caller): boolean {
  return saved.id === id && (!read || Boolean(saved.read?.every((name) => read.includes(name))));
}

export function recentGraphs(): Recent[] {
  const caller = currentCaller();
  const saved: Saved | undefined = withStorage((storage) => JSON.parse(storage.getItem(KEY) ?? ""));
  return caller && saved && belongsTo(saved, caller) ? saved.graphs : [];
}

export function forgetGraphs(): void {
  withStorage((storage) => storage.removeItem(KEY));
}

function inOrder(href: string): string {
  return href.slice(1).split("&").sort().join();
}

/** It replaces another user's History. The entry names its type, as the collector may choose another later. */
export function rememberGraph(route: Route, type: string, total: string): void {
  const caller = currentCaller();
  if (!caller) return;
  const { href } = route.with({ ...Object.fromEntries(LOOKS.map((name) => [name, ""])), type });
  const others = recentGraphs().filter((other) => inOrder(other.href) !== inOrder(href));
  const graphs = [{ href, total, built: new Date().toISOString() }, ...others].slice(0, MOST);
  const saved: Saved = { id: caller.id, read: caller.read, graphs };
  withStorage((storage) => storage.setItem(KEY, JSON.stringify(saved)));
}
