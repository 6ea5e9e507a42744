// The cost of a run at each commit, with a line for each branch.

import { type Commit, shortCommit } from "../app/commits";
import type { Route } from "../app/route";
import { formatTime, formatValue } from "../graph/units";
import { COLORS } from "./chart";
import { Link } from "./link";

const MOST_POINTS = 100;
const MOST_NAMED = 5;
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

interface Props {
  /** Newest first, each with runs. */
  commits: Commit[];
  type: string;
  unit: string;
  picked: (Commit | undefined)[];
  /** Where a click on a commit leads. */
  routeTo: (commit: Commit) => Route;
}

/** Round values from 0 to at least `most`. Sizes are round in powers of 1024. */
function ticksUpTo(most: number, unit: string): number[] {
  const scale = unit.endsWith("bytes") ? 1024 ** Math.floor(Math.log2(most) / 10) : 1;
  const power = scale * 10 ** Math.floor(Math.log10(most / scale / 4));
  const step = power * ([1, 2, 5].find((factor) => most <= 5 * factor * power) ?? 10);
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
}

export function Trend({ commits, type, unit, picked, routeTo }: Props) {
  const shown = commits.slice(0, MOST_POINTS).reverse();
  const branches = [...new Set(shown.map(({ branch }) => branch))];
  const color = (branch: string) => COLORS[Math.min(branches.indexOf(branch), COLORS.length - 1)];
  const ticks = ticksUpTo(Math.max(1, ...shown.map(({ most }) => most)), unit);
  const x = (commit: Commit) => `${(100 * (shown.indexOf(commit) + 0.5)) / shown.length}%`;
  const y = (value: number) => `${100 - (100 * value) / Math.max(...ticks)}%`;
  const every = Math.ceil(shown.length / MOST_NAMED);
  const named = shown.filter((_, index) => (shown.length - 1 - index) % every === 0);
  const inLegend = branches.slice(0, COLORS.length);
  const lastSlowed = inLegend.flatMap(
    (name) => shown.findLast(({ branch, slowerThan }) => branch === name && slowerThan) ?? [],
  );

  const point = (commit: Commit) => {
    const { key, branch, time, mean, least, most, slowerThan } = commit;
    const mark = slowerThan ? ", first slow" : "";
    return (
      <g key={key} class="point" style={{ color: color(branch) }}>
        <line class="range" x1={x(commit)} y1={y(least)} x2={x(commit)} y2={y(most)} />
        {slowerThan && <line class="slow" x1={x(commit)} y1="0" x2={x(commit)} y2="100%" />}
        <Link to={routeTo(commit)}>
          <title>{`${branch} ${shortCommit(commit)}${mark}: ${formatValue(mean, unit)}, ${formatTime(time)}`}</title>
          <circle cx={x(commit)} cy={y(mean)} r={picked.includes(commit) ? 6 : 3.5} />
        </Link>
      </g>
    );
  };

  return (
    <figure class="chart">
      <span class="faint">{type} of a mean run</span>
      <svg class="trend" aria-label="Trend">
        {ticks.map((tick) => (
          <g key={tick} class="tick">
            <line x2="100%" y1={y(tick)} y2={y(tick)} />
            <text x="-8" y={y(tick)}>
              {formatValue(tick, unit)}
            </text>
          </g>
        ))}
        {named.map((commit, index) => (
          <text key={commit.key} class={index % 2 ? "commit optional" : "commit"} y="100%">
            <tspan x={x(commit)} dy="16">
              {commit.commit.slice(0, 7)}
            </tspan>
            <tspan x={x(commit)} dy="13">
              {DAY.format(new Date(commit.time))}
            </tspan>
          </text>
        ))}
        {shown.map(
          (commit) =>
            commit.previous &&
            shown.includes(commit.previous) && (
              <line
                key={commit.key}
                class="point"
                style={{ color: color(commit.branch) }}
                x1={x(commit.previous)}
                y1={y(commit.previous.mean)}
                x2={x(commit)}
                y2={y(commit.mean)}
              />
            ),
        )}
        {shown.map(point)}
      </svg>
      <figcaption>
        {inLegend.map((branch, index) => (
          <span class="entry" key={branch}>
            <span class="swatch" style={{ background: color(branch) }} />
            {index + 1 === COLORS.length && branches.length > COLORS.length ? "other" : branch}
          </span>
        ))}
        {lastSlowed.map((commit) => (
          <Link key={commit.key} class="entry" to={routeTo(commit)}>
            <span class="dashes" style={{ color: color(commit.branch) }} />
            First slow commit on {commit.branch}: {shortCommit(commit)}
          </Link>
        ))}
        <span class="faint hint">Commits, oldest first. A bar is the range of the runs</span>
      </figcaption>
    </figure>
  );
}
