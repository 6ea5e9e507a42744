// The collector's answers, as docs/reference/api.md describes them.

export interface Frame {
  name: string;
  /** Where another function has the name. Requests take it in place of the name. */
  label?: string;
  kind: string;
  file?: string;
  line?: number;
}

export interface Answer {
  query?: string;
  type: string;
  types?: string[];
  unit: string;
  total: number;
  from: string | null;
  to: string | null;
  warnings: string[];
}

export interface Nodes {
  parent: number[];
  frame: number[];
  self: number[];
  total: number[];
  folded?: number[];
  base_self?: number[];
  base_total?: number[];
  base_folded?: number[];
}

export interface Side extends Answer {
  scale: number;
}

/** A comparison also has `base` and `new`, whose scales turn node values into `unit`. */
export interface GraphAnswer extends Answer {
  frames: Frame[];
  nodes: Nodes;
  base?: Side;
  new?: Side;
}

export interface FunctionRow extends Frame {
  self: number;
  total: number;
}

export interface TopAnswer extends Answer {
  functions: FunctionRow[];
}

export interface ChangeRow extends FunctionRow {
  base_self: number;
  change: number;
  total_change: number;
}

export interface DiffAnswer extends GraphAnswer {
  normalize: string;
  base_total: number;
  functions: ChangeRow[];
}

/** One value of a label. A service, workload, pod or revision is one in each namespace. */
export interface Group {
  value: string;
  namespace?: string;
}

export interface Line extends Group {
  total: number;
  /** A snapshot's average while this line was profiled. */
  held?: number;
  points: (number | null)[];
}

export interface TimelineAnswer extends Answer {
  from: string;
  rate_unit: string;
  step: number;
  lines: Line[];
  other: Line | null;
}

export interface RankingRow extends Group {
  total: number;
  share: number;
  rate: number;
  /** Over the time that the row was profiled. */
  average?: number;
  rate_per_pod?: number;
}

export interface RankingAnswer extends Answer {
  from: string;
  to: string;
  rate_unit: string;
  rows: RankingRow[];
}

export interface StoredProfile {
  id: string;
  from: string;
  to: string;
  total: number;
  labels: Record<string, string>;
}

export interface ProfilesAnswer extends Answer {
  profiles: StoredProfile[];
  more: boolean;
}

export interface SettledAnswer {
  settled: string;
}

export interface LabelsAnswer {
  names?: string[];
  values?: string[];
}

export interface TypesAnswer {
  types: { name: string; unit: string; kind: "sum" | "snapshot" }[];
}

export interface UploadAnswer extends Omit<StoredProfile, "total"> {
  type: string;
  types: { name: string }[];
  warnings: string[];
}

export interface StatusAnswer {
  agents: { node: string; connected: boolean; silent: boolean }[];
}
