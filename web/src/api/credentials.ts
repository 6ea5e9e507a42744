// What the browser keeps to prove who it is.

/** Fired on the window when this tab has changed any of it. */
export const CREDENTIALS_CHANGED = "kiln-credentials";

const PASTED = "kiln-token";

function keep(storage: Storage, name: string, value: string | undefined): void {
  if (value) storage.setItem(name, value);
  else storage.removeItem(name);
  dispatchEvent(new Event(CREDENTIALS_CHANGED));
}

/** A pasted token stays in its tab. */
export function savePasted(token: string | undefined): void {
  keep(sessionStorage, PASTED, token);
}

export function savedToken(): string {
  return sessionStorage.getItem(PASTED) ?? "";
}
