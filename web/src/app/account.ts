// Follows who is signed in, as tokens come, go and are refused.

import { useLayoutEffect, useState } from "preact/hooks";
import { type Caller, currentCaller, fetchCaller, setCaller } from "../api/caller";
import { SIGN_IN_NEEDED } from "../api/client";
import { CREDENTIALS_CHANGED, savedToken, savePasted } from "../api/credentials";
import { Refusal } from "../api/refusal";
import { forgetGraphs } from "./recent";

export type Account =
  | { state: "asking" }
  /** With no caller the collector did not answer, and the pages will say why. */
  | { state: "in"; caller?: Caller }
  /** The reason is "" for someone who has only not signed in yet. */
  | { state: "out"; reason: string };

const RETRY_MS = 3000;

export function signOut(): void {
  forgetGraphs();
  setCaller(undefined);
  savePasted(undefined);
}

function follow(onChange: (account: Account) => void): void {
  let asking = new AbortController();

  function enter(account: Account): void {
    setCaller(account.state === "in" ? account.caller : undefined);
    onChange(account);
  }

  function refused(reason: string): void {
    asking.abort();
    enter({ state: "out", reason: savedToken() && reason });
  }

  async function identify(): Promise<void> {
    asking.abort();
    asking = new AbortController();
    const { signal } = asking;
    const answer = await fetchCaller(signal).catch((error: Error) => error);
    if (signal.aborted) return;
    if (!(answer instanceof Error)) return enter({ state: "in", caller: answer });
    if (answer instanceof Refusal && answer.wantsSignIn) return refused(answer.message);
    enter({ state: "in", caller: currentCaller() });
    setTimeout(() => signal.aborted || identify(), RETRY_MS);
  }

  addEventListener(SIGN_IN_NEEDED, (event) => refused((event as CustomEvent<string>).detail));
  addEventListener(CREDENTIALS_CHANGED, identify);
  identify();
}

export function useAccount(): Account {
  const [account, setAccount] = useState<Account>({ state: "asking" });
  useLayoutEffect(() => follow(setAccount), []);
  return account;
}
