// The runs that `kiln ci run --upload` stored, grouped by branch and commit.

import type { DiffAnswer, StoredProfile } from "../api/types";

/** These three are as in `kiln ci compare`. */
const MOST_RUNS = 30;
const ENOUGH_RUNS = 6;
const THRESHOLD = 0.1;
/** Fewer runs say little of their noise. */
const ROUGH_THRESHOLD = 0.25;

export interface Commit {
  key: string;
  branch: string;
  commit: string;
  /** When it was made or, where no run says, first run. A re-run changes neither. */
  time: string;
  firstRun: string;
  /** The newest of those that succeeded. */
  runs: StoredProfile[];
  failed: number;
  mean: number;
  least: number;
  most: number;
  /** The one before it on its branch, of those that have runs. */
  previous?: Commit;
  /** Only for the first commit of a slowdown: the cheapest since the last such on its branch. */
  slowerThan?: Commit;
}

function summarize(key: string, stored: StoredProfile[]): Commit {
  const passed = stored.filter(({ labels }) => labels.outcome !== "failed");
  const runs = passed.slice(0, MOST_RUNS);
  const totals = runs.map(({ total }) => total);
  const firstRun = stored[stored.length - 1].from;
  const made = stored.map(({ labels }) => labels.commit_time).find((time) => Date.parse(time));
  return {
    key,
    branch: stored[0].labels.branch,
    commit: stored[0].labels.commit,
    time: made ?? firstRun,
    firstRun,
    runs,
    failed: stored.length - passed.length,
    mean: totals.reduce((sum, total) => sum + total / totals.length, 0),
    least: Math.min(...totals),
    most: Math.max(...totals),
  };
}

function isSlower(commit: Commit, base: Commit): boolean {
  const threshold =
    commit.runs.length + base.runs.length < ENOUGH_RUNS ? ROUGH_THRESHOLD : THRESHOLD;
  return commit.mean > base.mean * (1 + threshold) && commit.least > base.most;
}

/** Takes one branch, oldest first. A slowdown that the next commit lacks was the runner's. */
function linkUp(branch: Commit[]): void {
  let cheapest = branch[0];
  for (const [index, commit] of branch.entries()) {
    commit.previous = branch[index - 1];
    if (branch.slice(index, index + 2).every((later) => isSlower(later, cheapest)))
      commit.slowerThan = cheapest;
    if (commit.slowerThan || commit.mean <= cheapest.mean) cheapest = commit;
  }
}

/** Both lists are newest first. */
export function groupByCommit(profiles: StoredProfile[]): Commit[] {
  const groups = Map.groupBy(profiles, ({ labels }) => `${labels.branch}@${labels.commit}`);
  const commits = [...groups]
    .map(([key, stored]) => summarize(key, stored))
    .sort(
      (a, b) =>
        Date.parse(b.time) - Date.parse(a.time) || Date.parse(b.firstRun) - Date.parse(a.firstRun),
    );
  const measured = commits.filter(({ runs }) => runs.length).reverse();
  Map.groupBy(measured, ({ branch }) => branch).forEach(linkUp);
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
