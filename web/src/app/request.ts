// A request that follows its parameters. The last answer stays until the next one is in.

import { useEffect, useRef, useState } from "preact/hooks";
import { get, type Params, toSearch } from "../api/client";

export interface Loading<T> {
  data?: T;
  error?: string;
  /** When the request that is under way began. */
  since?: number;
  cancel: () => void;
  retry: () => void;
}

/** Undefined `params` send nothing. With `everyMs` it repeats, without showing as under way. */
export function useRequest<T>(path: string, params: Params | undefined, everyMs = 0): Loading<T> {
  const [state, setState] = useState<Pick<Loading<T>, "data" | "error" | "since">>({});
  const [attempt, setAttempt] = useState(0);
  const running = useRef<AbortController>();
  const search = params && toSearch(params);

  useEffect(() => {
    setState(({ data }) => (params ? { data, since: Date.now() } : {}));
    if (!params) return;
    const request = new AbortController();
    running.current = request;
    const run = async () => {
      const next = await get<T>(path, params, request.signal).then(
        (data) => ({ data }),
        (error: Error) => ({ error: error.message }),
      );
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
