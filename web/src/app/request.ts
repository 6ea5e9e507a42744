// A request that follows its parameters. The last answer stays until the next one is in.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { get, type Params, toSearch } from "../api/client";

export interface Loading<T> {
  data?: T;
  error?: string;
  /** When the request that is under way began. */
  since?: number;
  cancel: () => void;
  retry: () => void;
}

/** A repeat that takes this long leaves what is on screen out of date. */
const SLOW_REPEAT_MS = 3000;

/** Undefined `params` send nothing. With `everyMs` it repeats, and only a slow repeat shows. */
export function useRequest<T>(
  path: string,
  params: Params | undefined,
  everyMs = 0,
  ask = get<T>,
): Loading<T> {
  const [state, setState] = useState<Pick<Loading<T>, "data" | "error" | "since">>({});
  const [attempt, setAttempt] = useState(0);
  const running = useRef<AbortController>();
  const search = params && toSearch(params);

  useLayoutEffect(() => {
    setState(({ data }) => (params ? { data, since: Date.now() } : {}));
    if (!params) return;
    const request = new AbortController();
    running.current = request;
    const run = async () => {
      const since = Date.now();
      const slow = setTimeout(() => {
        if (!request.signal.aborted) setState((last) => ({ ...last, since }));
      }, SLOW_REPEAT_MS);
      const next = await ask(path, params, request.signal).then(
        (data) => ({ data }),
        (error: Error) => ({ error: error.message }),
      );
      clearTimeout(slow);
      if (request.signal.aborted) return;
      setState(next);
      if (everyMs) setTimeout(run, everyMs);
    };
    run();
    return () => request.abort();
  }, [path, search, everyMs, attempt]);

  return {
    ...state,
    cancel() {
      running.current?.abort();
      setState({ error: "Cancelled." });
    },
    retry: () => setAttempt(attempt + 1),
  };
}
