// The runs that `kiln ci run --upload` stored, grouped by branch and commit.

import type { DiffAnswer, StoredProfile } from "../api/types";

/** As in `kiln ci compare`. */
const MOST_RUNS = 30;

export interface Commit {
  key: string;
  branch: string;
  commit: string;
  time: string;
  /** The newest of those that succeeded. */
  runs: StoredProfile[];
  failed: number;
  mean: number;
  least: number;
  most: number;
  /** The one before it on its branch, of those that have runs. */
  previous?: Commit;
}

function summarize(key: string, stored: StoredProfile[]): Commit {
  const passed = stored.filter(({ labels }) => labels.outcome !== "failed");
  const runs = passed.slice(0, MOST_RUNS);
  const totals = runs.map(({ total }) => total);
  return {
    key,
    branch: stored[0].labels.branch,
    commit: stored[0].labels.commit,
    time: stored[0].from,
    runs,
    failed: stored.length - passed.length,
    mean: totals.reduce((sum, total) => sum + total / totals.length, 0),
    least: Math.min(...totals),
    most: Math.max(...totals),
  };
}

/** Both lists are newest first. */
export function groupByCommit(profiles: StoredProfile[]): Commit[] {
  const groups = new Map<string, StoredProfile[]>();
  for (const profile of profiles) {
    const key = `${profile.labels.branch}@${profile.labels.commit}`;
    groups.set(key, [...(groups.get(key) ?? []), profile]);
  }
  const commits = [...groups].map(([key, stored]) => summarize(key, stored));
  const latest = new Map<string, Commit>();
  for (const commit of commits.toReversed().filter(({ runs }) => runs.length)) {
    commit.previous = latest.get(commit.branch);
    latest.set(commit.branch, commit);
  }
  return commits;
}

export function shortCommit({ commit }: Commit): string {
  return commit.slice(0, 10);
}

/** Turns a comparison of two merges into one of two mean runs. */
export function forOneRun(answer: DiffAnswer, base: Commit, other: Commit): DiffAnswer {
  const before = base.mean / answer.base_total || 0;
  const after = other.mean / answer.total || 0;
  const functions = answer.functions.map((row) => ({
    ...row,
    base_self: row.base_self * before,
    self: row.self * after,
    total: row.total * after,
    change: row.self * after - row.base_self * before,
    total_change: row.total * after - (row.total - row.total_change) * before,
  }));
  return {
    ...answer,
    base_total: base.mean,
    total: other.mean,
    base: answer.base && { ...answer.base, scale: answer.base.scale * before },
    new: answer.new && { ...answer.new, scale: answer.new.scale * after },
    functions: functions.sort((a, b) => Math.abs(b.change) - Math.abs(a.change)),
  };
}
