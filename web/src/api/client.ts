// Requests to the collector that served the page. Addresses are relative, so a prefix works.

import { savedToken } from "./credentials";
import { ask, Refusal } from "./refusal";
import { renewIfExpired } from "./session";

export { savedToken };

export type Params = Record<string, string | number | string[] | undefined>;

/** Fired on the window when the collector wants a token, or a better one. */
export const SIGN_IN_NEEDED = "kiln-sign-in";

export function askToSignIn(reason: string): void {
  dispatchEvent(new CustomEvent(SIGN_IN_NEEDED, { detail: reason }));
}

export function toSearch(params: Params): string {
  const search = new URLSearchParams();
  for (const [name, values] of Object.entries(params)) {
    for (const value of [values ?? []].flat()) {
      if (value !== "") search.append(name, String(value));
    }
  }
  return search.toString();
}

/** A refusal of the token is left to the caller. */
export async function sendAsIs(path: string, params: Params, init: RequestInit): Promise<Response> {
  await renewIfExpired();
  const headers: Record<string, string> = savedToken() ? { "X-Kiln-Token": savedToken() } : {};
  return ask(`api/v1/${path}?${toSearch(params)}`, { ...init, headers });
}

export async function send(path: string, params: Params, init: RequestInit): Promise<Response> {
  return sendAsIs(path, params, init).catch((error) => {
    if (error instanceof Refusal && error.wantsSignIn) askToSignIn(error.message);
    throw error;
  });
}

export async function get<T>(path: string, params: Params, signal?: AbortSignal): Promise<T> {
  return (await send(path, params, { signal })).json();
}
