// Work that someone starts with a click, such as an upload or a download.

import { useRef, useState } from "preact/hooks";
import { type Params, send } from "../api/client";
import type { Loading } from "./request";

type Work<T> = (signal: AbortSignal) => Promise<T>;

export function useTask<T>(): [Loading<T>, (work: Work<T>) => void] {
  const [state, setState] = useState<Pick<Loading<T>, "data" | "error" | "since">>({});
  const last = useRef<{ work: Work<T>; running: AbortController }>();

  async function start(work: Work<T>): Promise<void> {
    last.current?.running.abort();
    const running = new AbortController();
    last.current = { work, running };
    setState({ since: Date.now() });
    const next = await work(running.signal).then(
      (data) => ({ data }),
      (error: Error) => ({ error: error.message }),
    );
    if (!running.signal.aborted) setState(next);
  }

  const cancel = () => {
    last.current?.running.abort();
    setState({});
  };
  return [{ ...state, cancel, retry: () => last.current && start(last.current.work) }, start];
}

export async function download(path: string, params: Params, name: string, signal: AbortSignal) {
  const response = await send(path, params, { signal });
  const link = document.createElement("a");
  // Untyped, so that an HTML export can never open as a page of this origin.
  link.href = URL.createObjectURL(
    new Blob([await response.arrayBuffer()], { type: "application/octet-stream" }),
  );
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
