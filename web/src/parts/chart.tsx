// A timeline to drag over.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import type { Group, Line } from "../api/types";
import type { Timeline } from "../app/timeline";
import { type Range, WINDOW_MS, windowStart } from "../app/times";
import { isDark, onThemeChange } from "../graph/flame_view";
import { formatTime, formatValue, isoTime, isSnapshot } from "../graph/units";

/** Okabe and Ito's palette, which colour-blind readers tell apart. */
export const COLORS = ["#d55e00", "#3a9ad9", "#009e73", "#cc79a7", "#e69f00", "#7c6fd6", "#8c8680"];
export const MOST_LINES = COLORS.length - 1;

const CLOCK = [
  [86400, "{MMM} {D}", null, null, null, null, null, null, 1],
  [60, "{HH}:{mm}", null, null, null, null, null, null, 1],
  [1, "{HH}:{mm}:{ss}", null, null, null, null, null, null, 1],
];

/** Bytes are shown in units of 1,024, in which these steps are round. */
const BYTE_STEPS = Array.from({ length: 60 }, (_, power) => 2 ** power);

interface Props {
  answer: Timeline;
  height: number;
  onSelect: (range: Range) => void;
  /** Given where the lines are the values of a label. */
  onPick?: (group: Group) => void;
}

/** Each point spans its step, and each run of them stands on the axis. A gap is left blank. */
function drawSteps(plot: uPlot, series: number): uPlot.Series.Paths {
  const x = (index: number) => plot.valToPos(plot.data[0][index], "x", true);
  const y = (value: number) => plot.valToPos(value, "y", true);
  const path = new Path2D();
  const points = plot.data[series];
  points.forEach((point, i) => {
    if (point == null) return;
    if (points[i - 1] == null) path.moveTo(x(i), y(0));
    path.lineTo(x(i), y(point));
    path.lineTo(x(i + 1), y(point));
    if (points[i + 1] == null) path.lineTo(x(i + 1), y(0));
  });
  return { stroke: path, fill: path };
}

/** The times are the steps' starts, and then the last one's end. */
function columns(answer: Timeline, lines: Line[]): uPlot.AlignedData {
  const start = Date.parse(answer.from) / 1000;
  const steps = lines[0]?.points.length ?? 1;
  const times = Array.from({ length: steps + 1 }, (_, i) => start + i * answer.step);
  return [times, ...lines.map(({ points }) => [...points, null])];
}

function plotOptions(
  host: HTMLElement,
  lines: Line[],
  answer: Timeline,
): Omit<uPlot.Options, "height"> {
  const [ink, grid] = isDark(host) ? ["#a39e98", "#ffffff12"] : ["#6f6a64", "#0000000f"];
  const from = answer.start ?? Date.parse(answer.from);
  const axis = {
    stroke: ink,
    font: "11px system-ui, sans-serif",
    grid: { stroke: grid, width: 1 },
    ticks: { show: false },
  };
  return {
    width: host.clientWidth,
    padding: [8, 28, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: true, y: false, setScale: false } },
    scales: {
      x: { range: [from / 1000, Date.parse(answer.to ?? "") / 1000] },
      y: { range: (_, least, most) => [Math.min(least, 0) * 1.1, most > 0 ? most * 1.1 : 1] },
    },
    axes: [
      { ...axis, size: 24, space: 90, values: CLOCK },
      {
        ...axis,
        size: 82,
        space: 28,
        ...(answer.unit === "bytes" && { incrs: BYTE_STEPS }),
        values: (_, ticks) => ticks.map((tick) => formatValue(tick, answer.rate_unit)),
      },
    ],
    series: [
      {},
      ...lines.map((_, i) => ({
        stroke: COLORS[i],
        fill: `${COLORS[i]}${lines.length > 1 ? "14" : "30"}`,
        width: 1.5,
        points: { show: false },
        paths: drawSteps,
      })),
    ],
  };
}

export function Chart({ answer: latest, height, onSelect, onPick }: Props) {
  // A new answer draws a new plot, which would lose a drag that is under way.
  const [dragged, setDragged] = useState<Timeline>();
  const answer = dragged ?? latest;
  const hold = (event: PointerEvent) => {
    if (event.pointerType !== "mouse" || event.button !== 0) return;
    setDragged(answer);
    addEventListener("mouseup", () => setDragged(undefined), { once: true });
  };
  const host = useRef<HTMLDivElement>(null);
  const select = useRef(onSelect);
  select.current = onSelect;
  const [hovered, setHovered] = useState<number>();
  const [theme, setTheme] = useState(0);
  const lines = answer.other ? [...answer.lines, answer.other] : answer.lines;
  const start = Date.parse(answer.from);

  useLayoutEffect(() => {
    const parent = host.current;
    if (!parent) return;
    const timeAt = (plot: uPlot, x: number) => plot.posToVal(x, "x") * 1000;
    const hooks: uPlot.Hooks.Arrays = {
      setCursor: [
        (plot) => {
          const x = plot.cursor.left ?? -1;
          setHovered(
            x < 0 ? undefined : Math.floor((timeAt(plot, x) - start) / answer.step / 1000),
          );
        },
      ],
      setSelect: [
        (plot) => {
          const { left, width } = plot.select;
          if (width < 3) return;
          const from = windowStart(timeAt(plot, left));
          const to = Math.ceil(timeAt(plot, left + width) / WINDOW_MS) * WINDOW_MS;
          plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
          select.current({ from: isoTime(from), to: isoTime(to) });
        },
      ],
    };
    const options = { ...plotOptions(parent, lines, answer), height, hooks };
    const plot = new uPlot(options, columns(answer, lines), parent);
    const resizes = new ResizeObserver(() => plot.setSize({ width: parent.clientWidth, height }));
    resizes.observe(parent);
    const listening = new AbortController();
    onThemeChange(() => setTheme(theme + 1), listening.signal);
    return () => {
      listening.abort();
      resizes.disconnect();
      plot.destroy();
    };
  }, [answer, height, theme]);

  const spansNamespaces = new Set(answer.lines.map(({ namespace }) => namespace)).size > 1;
  const figure = ({ points, total, held }: Line) => {
    if (hovered === undefined)
      return formatValue(held ?? total, answer.unit) + (isSnapshot(answer) ? " on average" : "");
    const point = points[hovered] ?? null;
    return point === null ? "no data" : formatValue(point, answer.rate_unit);
  };
  return (
    <figure class="chart" aria-label="Timeline">
      <div ref={host} style={{ height }} onPointerDown={hold} />
      <figcaption>
        {lines.map((line, i) => (
          <span class="entry" key={i}>
            <span class="swatch" style={{ background: COLORS[i] }} />
            {onPick && line !== answer.other ? (
              <button type="button" class="link" onClick={() => onPick(line)}>
                {spansNamespaces && line.namespace && `${line.namespace}/`}
                {line.value || "(none)"}
              </button>
            ) : (
              line === answer.other && "other"
            )}
            <span class="faint">{figure(line)}</span>
          </span>
        ))}
        <span class="faint hint">
          {hovered === undefined
            ? "Drag to pick a time"
            : formatTime(isoTime(start + hovered * answer.step * 1000))}
        </span>
      </figcaption>
    </figure>
  );
}
