// Who the collector takes this page's user for.

import { sendAsIs } from "./client";

export interface Caller {
  /** The same for all of a user's tokens, and "" where the collector has no access control. */
  id: string;
  name: string | null;
  groups: string[];
  /** Namespaces; null is all of them. */
  read: string[] | null;
  write: string[] | null;
}

let current: Caller | undefined;

/** Undefined while nobody is signed in, or the collector has not said. */
export function currentCaller(): Caller | undefined {
  return current;
}

export function setCaller(caller: Caller | undefined): void {
  current = caller;
}

export async function fetchCaller(signal: AbortSignal): Promise<Caller> {
  return (await sendAsIs("caller", {}, { signal })).json();
}
