// Requests to the collector that served the page. Addresses are relative, so a prefix works.

export type Params = Record<string, string | number | string[] | undefined>;

const TOKEN_KEY = "kiln-token";

/** Fired on the window when the collector wants a token, or a better one. */
export const SIGN_IN_NEEDED = "kiln-sign-in";

export function savedToken(): string {
  return sessionStorage.getItem(TOKEN_KEY) ?? "";
}

export function saveToken(token: string): void {
  sessionStorage.setItem(TOKEN_KEY, token);
}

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

async function refusal(response: Response): Promise<string> {
  const body = await response.json().catch(() => null);
  if (typeof body?.error === "string") return body.error;
  const cause = response.status === 413 ? "its limit on uploads" : "that the collector is running";
  return `A proxy in front of the collector answered ${response.status}: check ${cause}.`;
}

export async function send(path: string, params: Params, init: RequestInit): Promise<Response> {
  const headers: Record<string, string> = savedToken() ? { "X-Kiln-Token": savedToken() } : {};
  const response = await fetch(`api/v1/${path}?${toSearch(params)}`, { ...init, headers }).catch(
    () => {
      throw new Error("The collector cannot be reached.");
    },
  );
  if (response.ok) return response;
  const message = await refusal(response);
  if (response.status === 401) askToSignIn(message);
  throw new Error(message);
}

export async function get<T>(path: string, params: Params, signal?: AbortSignal): Promise<T> {
  return (await send(path, params, { signal })).json();
}
