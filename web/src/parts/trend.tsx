// The cost of a run at each commit, with a line for each branch.

import { type Commit, shortCommit } from "../app/commits";
import { formatValue } from "../graph/units";
import { COLORS } from "./chart";

const MOST_POINTS = 100;

interface Props {
  /** Newest first, each with runs. */
  commits: Commit[];
  unit: string;
  picked: (Commit | undefined)[];
}

export function Trend({ commits, unit, picked }: Props) {
  const shown = commits.slice(0, MOST_POINTS).reverse();
  const branches = [...new Set(shown.map(({ branch }) => branch))];
  const color = (branch: string) => COLORS[Math.min(branches.indexOf(branch), COLORS.length - 1)];
  const top = Math.max(...shown.map(({ most }) => most)) || 1;
  const x = (commit: Commit) => `${10 + (90 * (shown.indexOf(commit) + 0.5)) / shown.length}%`;
  const y = (value: number) => `${92 - (84 * value) / top}%`;

  return (
    <figure class="chart">
      <svg class="trend" role="img" aria-label="Trend">
        {[0, top / 2, top].map((tick) => (
          <g key={tick} class="tick">
            <line x1="10%" x2="100%" y1={y(tick)} y2={y(tick)} />
            <text x="9%" y={y(tick)}>
              {formatValue(tick, unit)}
            </text>
          </g>
        ))}
        {shown.map((commit) => {
          const { key, branch, mean, least, most, previous } = commit;
          return (
            <g key={key} class="point" style={{ color: color(branch) }}>
              <title>{`${branch} ${shortCommit(commit)}: ${formatValue(mean, unit)}`}</title>
              {previous && shown.includes(previous) && (
                <line x1={x(previous)} y1={y(previous.mean)} x2={x(commit)} y2={y(mean)} />
              )}
              <line class="range" x1={x(commit)} y1={y(least)} x2={x(commit)} y2={y(most)} />
              <circle cx={x(commit)} cy={y(mean)} r={picked.includes(commit) ? 6 : 3} />
            </g>
          );
        })}
      </svg>
      <figcaption>
        {branches.slice(0, COLORS.length).map((branch, index) => (
          <span class="entry" key={branch}>
            <span class="swatch" style={{ background: color(branch) }} />
            {index + 1 === COLORS.length && branches.length > COLORS.length ? "other" : branch}
          </span>
        ))}
        <span class="faint hint">The mean run of each commit, and the range of its runs</span>
      </figcaption>
    </figure>
  );
}
