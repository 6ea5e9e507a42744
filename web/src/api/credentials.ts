// What the browser keeps to prove who it is. None of it is a cookie, so no other site can have it
// sent, and no other port of the host is sent it.

export interface Session {
  token: string;
  renewal: string;
  /** By this browser's clock. There is no `renewAt` if the token is the session's last. */
  expiresAt: number;
  renewAt?: number;
}

/** Two collectors may be under one origin. */
const PLACE = location.pathname.replace(/[^/]*$/, "");

const CHANGED = "kiln-credentials";
const PASTED = "kiln-token";
const SESSION = `kiln-session ${PLACE}`;
const SIGNED_OUT = `kiln-signed-out ${PLACE}`;
const LENT = "kiln-ui-key";

function keep(storage: Storage, name: string, value: string | undefined): void {
  if (value) storage.setItem(name, value);
  else storage.removeItem(name);
  dispatchEvent(new Event(CHANGED));
}

/** In this tab or in another. */
export function onCredentialsChange(listener: () => void): void {
  addEventListener(CHANGED, listener);
  addEventListener("storage", ({ key }) => [SESSION, LENT, null].includes(key) && listener());
}

/** A pasted token stays in its tab. */
export function savePasted(token: string | undefined): void {
  keep(sessionStorage, PASTED, token);
}

export function pastedToken(): string | null {
  return sessionStorage.getItem(PASTED);
}

export function saveSession(session: Session | undefined): void {
  keep(localStorage, SESSION, session && JSON.stringify(session));
}

export function savedSession(): Session | undefined {
  return JSON.parse(localStorage.getItem(SESSION) ?? "null") ?? undefined;
}

export function noteSignedOut(signedOut: boolean): void {
  if (signedOut) localStorage.setItem(SIGNED_OUT, "1");
  else localStorage.removeItem(SIGNED_OUT);
}

export function wasSignedOut(): boolean {
  return localStorage.getItem(SIGNED_OUT) !== null;
}

/** Moves the key of `kubectl kiln ui` out of the address, so that no copied link has it. */
export function takeLentKey(): void {
  const key = /^#key=([0-9a-f]+)$/.exec(location.hash)?.[1];
  if (!key) return;
  history.replaceState(null, "", location.pathname + location.search);
  keep(localStorage, LENT, `kiln-ui.${key}`);
}

export function savedToken(): string {
  return pastedToken() ?? savedSession()?.token ?? localStorage.getItem(LENT) ?? "";
}
