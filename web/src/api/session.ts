// Company sign-in: the trip to the provider and back, and keeping the session fresh.

import {
  noteSignedOut,
  type Session,
  savedSession,
  savePasted,
  saveSession,
  wasSignedOut,
} from "./credentials";
import { ask, Refusal } from "./refusal";

/** How one can sign in here, beside pasting a token. Under `kubectl kiln ui` it is `lent`. */
export interface Ways {
  issuer?: string | null;
  lent?: boolean;
}

interface Granted {
  token: string;
  renewal: string;
  seconds: number;
  renewable: boolean;
}

const ATTEMPT = "kiln-attempt";
const RENEWAL_TIMEOUT_MS = 60_000;

/** A write to storage reaches other tabs by another way than a lock, and may be the slower. */
const HANDOVER_MS = 10_000;

async function post<T>(step: string, body: object, init?: RequestInit): Promise<T> {
  return (
    await ask(`auth/${step}`, { ...init, method: "POST", body: JSON.stringify(body) })
  ).json();
}

function sessionOf({ token, renewal, seconds, renewable }: Granted): Session {
  const after = (share: number) => Date.now() + seconds * 1000 * share;
  // A hidden tab's timers may be a minute late.
  return { token, renewal, expiresAt: after(0.9), renewAt: renewable ? after(0.5) : undefined };
}

export async function fetchWays(): Promise<Ways> {
  return (await ask("auth/ways", {})).json();
}

export async function leaveForProvider(): Promise<void> {
  const request = { redirect_uri: new URL(".", location.href).href, again: wasSignedOut() };
  const { url, attempt } = await post<{ url: string; attempt: string }>("start", request);
  sessionStorage.setItem(ATTEMPT, JSON.stringify({ attempt, search: location.search }));
  location.assign(url);
}

async function finish(attempt: string | undefined, answer: URLSearchParams): Promise<void> {
  if (!attempt) throw new Error("That sign-in did not start in this tab; sign in again.");
  if (answer.has("error")) {
    throw new Error(
      `The provider refused: ${answer.get("error_description") || answer.get("error")}`,
    );
  }
  const granted = await post<Granted>("finish", { ...Object.fromEntries(answer), attempt });
  noteSignedOut(false);
  saveSession(sessionOf(granted));
  savePasted(undefined);
}

/** If the provider has just sent the browser back, puts back at once the address that it left. */
export async function returnFromProvider(): Promise<void> {
  const answer = new URLSearchParams(location.search);
  if (!answer.has("state") || !(answer.has("code") || answer.has("error"))) return;
  const { attempt, search = "" } = JSON.parse(sessionStorage.getItem(ATTEMPT) ?? "{}");
  sessionStorage.removeItem(ATTEMPT);
  history.replaceState(null, "", location.pathname + search);
  // Back leads here again after a sign-in.
  if (attempt || !savedSession()) await finish(attempt, answer);
}

function dueSession(): Session | undefined {
  const session = savedSession();
  return session?.renewAt !== undefined && session.renewAt <= Date.now() ? session : undefined;
}

/** Whether this tab has saved a newer session. */
async function renew(): Promise<boolean> {
  const renewal = dueSession()?.renewal;
  if (!renewal) return false;
  const signal = AbortSignal.timeout(RENEWAL_TIMEOUT_MS);
  const granted = await post<Granted>("renew", { renewal }, { signal }).catch((error) => error);
  if (savedSession()?.renewal !== renewal) return false;
  if (granted instanceof Refusal && granted.wantsSignIn) saveSession(undefined);
  if (granted instanceof Error) throw granted;
  saveSession(sessionOf(granted));
  return true;
}

/** A refresh token may work only once, so tabs take turns. Pages on plain HTTP have no locks. */
function renewInTurn(): Promise<unknown> {
  if (!navigator.locks) return renew();
  const waiting = new AbortController();
  const { signal } = waiting;
  return new Promise<void>((done, fail) => {
    const turn = async () => {
      const renewed = await renew();
      done();
      if (renewed) await new Promise((release) => setTimeout(release, HANDOVER_MS));
    };
    addEventListener("storage", () => dueSession() || done(), { signal });
    navigator.locks.request("kiln-renewal", { signal }, turn).catch(fail);
  }).finally(() => waiting.abort());
}

let renewing: Promise<unknown> | undefined;

export async function renewIfDue(): Promise<void> {
  if (!dueSession()) return;
  renewing ??= renewInTurn().finally(() => {
    renewing = undefined;
  });
  await renewing;
}

/** For a request: while the token is still good, it need not wait for the provider. */
export async function renewIfExpired(): Promise<void> {
  if ((savedSession()?.expiresAt ?? Number.POSITIVE_INFINITY) <= Date.now()) await renewIfDue();
}

/** The browser forgets the session, whether or not the collector can be told. */
export async function endSession(): Promise<void> {
  const renewal = savedSession()?.renewal;
  if (!renewal) return;
  noteSignedOut(true);
  saveSession(undefined);
  await post("end", { renewal }, { keepalive: true }).catch((error) => {
    if (error instanceof Refusal && error.wantsSignIn) return;
    throw new Error(`This browser is signed out, but its session was not ended: ${error.message}`);
  });
}
