// A node's key names it in a URL and in the API's `focus`: the 64-bit FNV-1a hash of its path.
// It is kept as two 32-bit halves, since BigInt is too slow for a whole graph.

import { frameLabel, type Graph } from "./graph";

const OFFSET_HIGH = 0xcbf29ce4;
const OFFSET_LOW = 0x84222325;
const PRIME_LOW = 0x1b3; // the prime is this plus 2 ** 40

const encoder = new TextEncoder();

/** Turns the hash at `hashes[from]` into that of the path one frame longer, at `hashes[to]`. */
function extend(hashes: Uint32Array, from: number, to: number, bytes: Uint8Array): void {
  let high = hashes[2 * from];
  let low = hashes[2 * from + 1];
  for (const byte of bytes) {
    low = (low ^ byte) >>> 0;
    const product = low * PRIME_LOW;
    high = (Math.imul(high, PRIME_LOW) + (low << 8) + Math.floor(product / 2 ** 32)) >>> 0;
    low = product >>> 0;
  }
  hashes[2 * to] = high;
  hashes[2 * to + 1] = low;
}

/** The root's key is "". */
export function nodeKey(graph: Graph, id: number): string {
  const hash = Uint32Array.of(OFFSET_HIGH, OFFSET_LOW);
  for (const node of graph.path(id)) extend(hash, 0, 0, encoder.encode(`${graph.label(node)}\n`));
  const key = id ? [...hash].map((half) => half.toString(16).padStart(8, "0")).join("") : "";
  if (key) lastFound.set(graph, [key, id]);
  return key;
}

const lastFound = new WeakMap<Graph, [key: string, id: number]>();

/** The node that a zoom shows: the root, where the graph has no samples under the key. */
export function zoomedNode(graph: Graph, key: string): number {
  const node = findNode(graph, key);
  return node > 0 && graph.weight[node] > 0 ? node : 0;
}

/** The node with this key, or -1. */
export function findNode(graph: Graph, key: string): number {
  if (!key) return 0;
  const known = lastFound.get(graph);
  if (known?.[0] === key) return known[1];

  // The key may be from an answer in which a function had not met its namesake.
  const names = () =>
    graph.answer.frames.map((frame) => frameLabel({ ...frame, label: undefined }));
  let found = search(graph, key, graph.labels);
  if (found < 0 && graph.answer.frames.some(({ label }) => label))
    found = search(graph, key, names());
  lastFound.set(graph, [key, found]);
  return found;
}

function search(graph: Graph, key: string, texts: string[]): number {
  const high = Number.parseInt(key.slice(0, 8), 16);
  const low = Number.parseInt(key.slice(8), 16);
  const labels: Uint8Array[] = [];
  const hashes = new Uint32Array(2 * graph.count);
  hashes.set([OFFSET_HIGH, OFFSET_LOW]);
  let found = -1;
  for (let id = 1; id < graph.count && found < 0; id++) {
    const frame = graph.nodes.frame[id];
    labels[frame] ??= encoder.encode(`${texts[frame]}\n`);
    extend(hashes, graph.nodes.parent[id], id, labels[frame]);
    if (hashes[2 * id] === high && hashes[2 * id + 1] === low) found = id;
  }
  return found;
}
