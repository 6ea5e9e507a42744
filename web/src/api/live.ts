// One live subscription (docs/reference/live.md) that outlasts its connections.

import type { Answer, Frame, GraphAnswer, Nodes } from "./types";

interface Delta extends Answer {
  frames: Frame[];
  nodes: { parent: number[]; frame: number[] };
  changes: { node: number[]; self: number[] };
}

type Message =
  | ({ op: "snapshot" } & GraphAnswer)
  | ({ op: "delta" } & Delta)
  | { op: "authenticated" }
  | { op: "error"; code: string; error: string };

export interface Subscription<T> {
  /** The collector's address, ending in a slash. */
  base: string;
  members: object;
  token: () => string;
  onUpdate: (answer: T) => void;
  /** Updates have stopped, and the last one is out of date. More may still come. */
  onStale: () => void;
  /** The connection was lost, and another is on its way. `opened` is whether any ever opened. */
  onInterrupted: (opened: boolean) => void;
  /** The collector ended the subscription for good. */
  onRefused: (code: string, message: string) => void;
}

const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 10_000;

/** Updates come every second. This much silence is a stale view, and then a dead connection. */
const STALE_MS = 4000;
const SILENCE_MS = 30_000;

export function applyDelta(graph: GraphAnswer, delta: Delta): GraphAnswer {
  const parent = graph.nodes.parent.concat(delta.nodes.parent);
  const self = graph.nodes.self.concat(delta.nodes.parent.map(() => 0));
  delta.changes.node.forEach((node, i) => {
    self[node] += delta.changes.self[i];
  });
  const total = self.slice();
  for (let node = total.length - 1; node > 0; node--) total[parent[node]] += total[node];

  const nodes: Nodes = { parent, frame: graph.nodes.frame.concat(delta.nodes.frame), self, total };
  return { ...graph, ...delta, frames: graph.frames.concat(delta.frames), nodes };
}

/** Returns the function that ends it. */
export function subscribe<T extends Answer>(subscription: Subscription<T>): () => void {
  const url = new URL("api/v1/live", subscription.base);
  url.protocol = url.protocol.replace("http", "ws");
  let socket: WebSocket | undefined;
  let timer: number | undefined;
  let staleTimer: number | undefined;
  let sentToken = "";
  let latest: GraphAnswer;
  let retryMs = FIRST_RETRY_MS;
  let opened = false;

  function stop(): void {
    clearTimeout(timer);
    clearTimeout(staleTimer);
    if (!socket) return;
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
  }

  function retry(): void {
    stop();
    timer = setTimeout(connect, retryMs * (0.5 + Math.random() / 2));
    retryMs = Math.min(retryMs * 2, LAST_RETRY_MS);
    subscription.onInterrupted(opened);
  }

  function expectMore(): void {
    clearTimeout(timer);
    timer = setTimeout(retry, SILENCE_MS);
  }

  function renewToken(): void {
    const token = subscription.token();
    if (!token || token === sentToken) return;
    sentToken = token;
    socket?.send(JSON.stringify({ op: "auth", token }));
  }

  function receive(message: Message): void {
    expectMore();
    renewToken();
    if (message.op === "snapshot" || message.op === "delta") {
      retryMs = FIRST_RETRY_MS;
      clearTimeout(staleTimer);
      staleTimer = setTimeout(subscription.onStale, STALE_MS);
      latest = message.op === "delta" ? applyDelta(latest, message) : message;
      subscription.onUpdate(latest as Answer as T);
    } else if (message.op === "error" && ["unavailable", "cancelled"].includes(message.code)) {
      retry();
    } else if (message.op === "error") {
      stop();
      subscription.onRefused(message.code, message.error);
    }
  }

  function connect(): void {
    socket = new WebSocket(url);
    socket.onopen = () => {
      opened = true;
      sentToken = subscription.token();
      const token = sentToken || undefined;
      socket?.send(JSON.stringify({ ...subscription.members, op: "subscribe", id: "ui", token }));
    };
    socket.onmessage = (event) => receive(JSON.parse(event.data));
    socket.onclose = retry;
    expectMore();
  }

  connect();
  return stop;
}
