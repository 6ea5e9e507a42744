// Follows who is signed in, as tokens come, go and are refused.

import { useLayoutEffect, useState } from "preact/hooks";
import { type Caller, currentCaller, fetchCaller, setCaller } from "../api/caller";
import { askToSignIn, SIGN_IN_NEEDED } from "../api/client";
import {
  onCredentialsChange,
  pastedToken,
  savedSession,
  savedToken,
  savePasted,
  takeLentKey,
} from "../api/credentials";
import { Refusal } from "../api/refusal";
import { endSession, renewIfDue, renewIfExpired, returnFromProvider } from "../api/session";
import { forgetGraphs } from "./recent";

export type Account =
  | { state: "asking" }
  /** With no caller the collector did not answer, and the pages will say why. */
  | { state: "in"; caller?: Caller }
  /** The reason is "" for someone who has only not signed in yet. */
  | { state: "out"; reason: string };

const RETRY_MS = 3000;
const RENEWAL_CHECK_MS = 1000;

export function canSignOut(): boolean {
  return Boolean(pastedToken() ?? savedSession());
}

export function signOut(): void {
  forgetGraphs();
  savePasted(undefined);
  endSession().catch((error) => askToSignIn(error.message));
}

function keepRenewing(): void {
  const again = (milliseconds: number) => setTimeout(keepRenewing, milliseconds);
  renewIfDue().then(
    () => again(RENEWAL_CHECK_MS),
    (error) => {
      if (error instanceof Refusal && error.wantsSignIn) askToSignIn(error.message);
      again(RETRY_MS);
    },
  );
}

async function follow(arrival: Promise<void>, onChange: (account: Account) => void) {
  let account: Account = { state: "asking" };
  let asking = new AbortController();
  let firstToken = "";

  function enter(next: Account): void {
    if (account.state !== "in") firstToken = savedToken();
    account = next;
    setCaller(next.state === "in" ? next.caller : undefined);
    onChange(next);
  }

  function shutOut(reason: string): void {
    asking.abort();
    enter({ state: "out", reason: reason || (account.state === "out" ? account.reason : "") });
  }

  async function identify(): Promise<void> {
    const hadToken = Boolean(savedToken());
    if (!hadToken && currentCaller()?.id) return shutOut("");
    asking.abort();
    asking = new AbortController();
    const { signal } = asking;
    const answer = await fetchCaller(signal).catch((error: Error) => error);
    if (signal.aborted) return;
    if (!(answer instanceof Error)) return enter({ state: "in", caller: answer });
    if (answer instanceof Refusal && answer.wantsSignIn)
      return shutOut(hadToken ? answer.message : "");
    enter({ state: "in", caller: currentCaller() });
    setTimeout(() => signal.aborted || identify(), RETRY_MS);
  }

  /** The refusal may be of an old token, as when a laptop wakes. The pages then start afresh. */
  async function refused(reason: string): Promise<void> {
    const failure = await renewIfExpired().catch((error: Error) => error);
    if (failure || !savedToken() || savedToken() === firstToken) {
      return shutOut(failure?.message ?? reason);
    }
    enter({ state: "asking" });
    identify();
  }

  const failure = await arrival.catch((error: Error) => error);
  addEventListener(SIGN_IN_NEEDED, (event) => refused((event as CustomEvent<string>).detail));
  onCredentialsChange(identify);
  addEventListener("hashchange", takeLentKey);
  keepRenewing();
  if (failure) shutOut(failure.message);
  else identify();
}

/** Call it before anything reads the address, which may hold a key or the provider's answer. */
export function useAccount(): Account {
  const [account, setAccount] = useState<Account>({ state: "asking" });
  const [arrival] = useState(() => {
    takeLentKey();
    return returnFromProvider();
  });
  useLayoutEffect(() => void follow(arrival, setAccount), []);
  return account;
}
