// A flame graph's nodes, laid out. Node 0 is the root, and a parent comes before its children.

import type { Frame, GraphAnswer, Nodes } from "../api/types";
import { frameTest } from "./pattern";

/** What stands for the frame's function in a request. */
export function functionOf(frame: Frame): string {
  return frame.label ?? frame.name;
}

export function frameLabel(frame: Frame): string {
  return frame.line ? `${frame.name} ${frame.file ?? ""}:${frame.line}` : functionOf(frame);
}

/** "http/server.go:12": a build machine's folders say little. */
export function shortPlace({ file = "", line }: Frame): string {
  return file.split("/").slice(-2).join("/") + (line ? `:${line}` : "");
}

function countingSort(ids: Int32Array, keyOf: (id: number) => number, keys: number) {
  const first = new Int32Array(keys + 1);
  for (const id of ids) first[keyOf(id)]++;
  for (let key = 1; key <= keys; key++) first[key] += first[key - 1];
  const sorted = new Int32Array(ids.length);
  for (let i = ids.length - 1; i >= 0; i--) sorted[--first[keyOf(ids[i])]] = ids[i];
  return { sorted, first };
}

export class Graph {
  readonly nodes: Nodes;
  readonly labels: string[];
  readonly depth: Int32Array;
  /** A node's width. A comparison adds both sides, so that what is gone still shows. */
  readonly weight: Float64Array;
  /** Where a node begins, in the unit of `weight`. */
  readonly start: Float64Array;
  private readonly childIds: Int32Array;
  private readonly firstChild: Int32Array;

  constructor(readonly answer: GraphAnswer) {
    this.nodes = answer.nodes;
    this.labels = answer.frames.map(frameLabel);
    const { parent } = this.nodes;
    const count = parent.length;
    const { sorted, first } = countingSort(this.idsByName(), (id) => parent[id], count);
    this.childIds = sorted;
    this.firstChild = first;

    this.depth = new Int32Array(count);
    this.weight = new Float64Array(count);
    this.start = new Float64Array(count);
    for (let id = 0; id < count; id++) {
      this.weight[id] = Math.max(this.total(id), 0) + Math.max(this.baseTotal(id), 0);
    }
    for (let id = 0; id < count; id++) {
      let x = this.start[id];
      for (let i = first[id]; i < first[id + 1]; i++) {
        this.depth[sorted[i]] = this.depth[id] + 1;
        this.start[sorted[i]] = x;
        x += this.weight[sorted[i]];
      }
    }
  }

  /** Siblings go by name, so that a frame keeps its place as live data changes. */
  private idsByName(): Int32Array {
    const ids = new Int32Array(this.nodes.parent.length - 1).map((_, i) => i + 1);
    if (this.nodes.folded) return ids; // a whole answer, which comes in that order
    const { labels } = this;
    const rank = new Int32Array(labels.length);
    const order = labels.map((_, i) => i).sort((a, b) => (labels[a] < labels[b] ? -1 : 1));
    order.forEach((frame, position) => {
      rank[frame] = position;
    });
    return countingSort(ids, (id) => rank[this.nodes.frame[id]], labels.length).sorted;
  }

  get count(): number {
    return this.nodes.parent.length;
  }

  get isComparison(): boolean {
    return this.answer.base !== undefined;
  }

  frame(id: number): Frame {
    return this.answer.frames[this.nodes.frame[id]];
  }

  label(id: number): string {
    return this.labels[this.nodes.frame[id]];
  }

  total(id: number): number {
    return this.nodes.total[id] * (this.answer.new?.scale ?? 1);
  }

  self(id: number): number {
    return this.nodes.self[id] * (this.answer.new?.scale ?? 1);
  }

  baseTotal(id: number): number {
    return (this.nodes.base_total?.[id] ?? 0) * (this.answer.base?.scale ?? 0);
  }

  children(id: number): Int32Array {
    return this.childIds.subarray(this.firstChild[id], this.firstChild[id + 1]);
  }

  /** From the root's child down to the node. */
  path(id: number): number[] {
    const path = [];
    for (let at = id; at > 0; at = this.nodes.parent[at]) path.push(at);
    return path.reverse();
  }

  /** Visits the node and all below it, skipping the children of those for which it gives false. */
  walk(top: number, visit: (id: number) => boolean): void {
    const pending = [top];
    for (let id = pending.pop(); id !== undefined; id = pending.pop()) {
      if (!visit(id)) continue;
      for (let i = this.firstChild[id]; i < this.firstChild[id + 1]; i++) {
        pending.push(this.childIds[i]);
      }
    }
  }

  /** Whether the collector left out anything below the node. */
  hasFolded(top: number): boolean {
    let found = false;
    this.walk(top, (id) => {
      found ||= Boolean(this.nodes.folded?.[id] || this.nodes.base_folded?.[id]);
      return !found;
    });
    return found;
  }

  /** For each frame, whether it matches one of the patterns. */
  matching(patterns: string[]): boolean[] {
    const tests = patterns.map(frameTest);
    return this.answer.frames.map(
      (frame, id) => id !== this.nodes.frame[0] && tests.some((test) => test(frame)),
    );
  }

  /** The share of the node's width in stacks that hold a matching frame at or below it. */
  matchedShare(top: number, matches: boolean[]): number {
    let sum = 0;
    this.walk(top, (id) => {
      const matched = matches[this.nodes.frame[id]];
      if (matched) sum += this.weight[id];
      return !matched;
    });
    return sum / this.weight[top];
  }
}
