// Charts as SVG, in the colour of the text around them. Only numbers go into their markup.
import { box } from "../page/ui/dom";
import { brief } from "../plots/values";
import { runLabel } from "./card";
import type { Histogram } from "./events";
import type { Run, Series } from "./runs";

export interface Curve {
  run: Run;
  steps: number[];
  raw: number[];
  smooth: number[];
}

type Point = [x: number, y: number];
type Range = [low: number, high: number];

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [360, 200, 56, 340, 8, 178];
const BINS = 40;
const RIDGE_HEIGHT = 45;

export function rangeOf(values: number[]): Range {
  const finite = values.filter(Number.isFinite);
  if (!finite.length) return [0, 1];
  const low = finite.reduce((a, b) => Math.min(a, b));
  const high = finite.reduce((a, b) => Math.max(a, b));
  return low < high ? [low, high] : [low - 1, high + 1];
}

function scale([low, high]: Range, start: number, end: number): (value: number) => number {
  return (value) => start + ((value - low) / (high - low)) * (end - start);
}

function ticks([low, high]: Range): number[] {
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const gap = power * ([1, 2, 5].find((each) => (high - low) / (each * power) <= 5) ?? 10);
  const first = Math.ceil(low / gap);
  const all = Array.from({ length: 6 }, (_, index) => (first + index) * gap);
  return all.filter((tick) => tick <= high);
}

const text = (x: number, y: number, anchor: string, value: number) =>
  `<text x="${x.toFixed(1)}" y="${y.toFixed(1)}" text-anchor="${anchor}" fill="currentColor" opacity="0.7">${brief(value, 7)}</text>`;

const line = (points: Point[], style: string) =>
  `<polyline points="${points.map((point) => point.map((each) => each.toFixed(1))).join(" ")}" ${style}/>`;

function chart(across: Range, marks: [y: number, value: number][], content: string[]): string {
  const x = scale(across, LEFT, RIGHT);
  const rule = 'stroke="currentColor" opacity="0.15"';
  const parts = [
    ...ticks(across).map((tick) => text(x(tick), BOTTOM + 16, "middle", tick)),
    ...marks.map(
      ([y, value]) =>
        text(LEFT - 6, y + 4, "end", value) +
        line(
          [
            [LEFT, y],
            [RIGHT, y],
          ],
          rule,
        ),
    ),
    ...content,
  ];
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" width="${WIDTH}" style="max-width:100%;display:block" font-size="11" fill="none">${parts.join("")}</svg>`;
}

/** Of the points in one column of pixels, the lowest and the highest, in their order. */
function thinned(points: Point[]): Point[] {
  return [...Map.groupBy(points, ([x]) => Math.round(x)).values()].flatMap((column) => {
    const extremes = [-1, 1].map((sign) =>
      column.reduce((a, b) => (sign * (b[1] - a[1]) > 0 ? b : a)),
    );
    return [...new Set(extremes)].sort((a, b) => a[0] - b[0]);
  });
}

/** A line ends where there is no value to draw, if that gap is wide enough to be seen. */
function stretches(points: Point[]): Point[][] {
  const all: Point[][] = [];
  let isBroken = false;
  for (const point of points) {
    const latest = all.at(-1);
    if (!Number.isFinite(point[1])) {
      isBroken = true;
      continue;
    }
    if (!latest || (isBroken && point[0] - latest[latest.length - 1][0] > 1)) all.push([point]);
    else latest.push(point);
    isBroken = false;
  }
  return all.map(thinned);
}

export function stillCurves(curves: Curve[], isLogarithmic: boolean): string {
  const placed = isLogarithmic ? Math.log10 : (value: number) => value;
  const across = rangeOf(curves.flatMap(({ steps }) => steps));
  const up = rangeOf(curves.flatMap(({ raw }) => raw.map(placed)));
  const [x, y] = [scale(across, LEFT, RIGHT), scale(up, BOTTOM, TOP)];
  const lines = curves.flatMap(({ run, steps, raw, smooth }) => {
    const [faint, strong] = [raw, smooth].map((values) =>
      stretches(values.map((value, index): Point => [x(steps[index]), y(placed(value))])),
    );
    const stroke = `stroke="${run.color}" stroke-linecap="round"`;
    return [
      ...faint.map((points) => line(points, `${stroke} opacity="0.25"`)),
      ...strong.map((points) =>
        points.length === 1
          ? line([points[0], points[0]], `${stroke} stroke-width="4"`)
          : line(points, `${stroke} stroke-width="1.5"`),
      ),
    ];
  });
  const marks = ticks(up).map(
    (tick): Point => [y(tick), isLogarithmic ? Number(brief(10 ** tick, 3)) : tick],
  );
  const legend = curves.map(({ run, steps, raw }) =>
    box("", runLabel(run, `${brief(raw[raw.length - 1])} at ${steps.at(-1)}`)),
  );
  return chart(across, marks, lines) + box("", ...legend).innerHTML;
}

/** Spreads each bucket's count evenly over the equal bins that it covers. */
function binned({ min, max, limits, counts }: Histogram, range: Range): number[] {
  const bins = new Array<number>(BINS).fill(0);
  const place = scale(range, 0, BINS);
  for (const [index, count] of counts.entries()) {
    const left = place(Math.max(limits[index - 1] ?? min, min));
    const right = place(Math.min(limits[index], max));
    if (!(right > left)) bins[Math.max(Math.min(Math.floor(left), BINS - 1), 0)] += count;
    for (
      let bin = Math.max(Math.floor(left), 0);
      right > left && bin < Math.min(right, BINS);
      bin++
    ) {
      bins[bin] += (count * (Math.min(right, bin + 1) - Math.max(left, bin))) / (right - left);
    }
  }
  return bins;
}

/** One ridge for each step, the latest in front. */
export function ridges({ steps, values }: Series<Histogram>, across: Range, color: string): string {
  const rows = values.map((histogram) => binned(histogram, across));
  const isSingle = steps.length === 1;
  const height = (isSingle ? BOTTOM - TOP : RIDGE_HEIGHT) / Math.max(...rows.flat(), 1e-9);
  const base = isSingle ? () => BOTTOM : scale(rangeOf(steps), TOP + RIDGE_HEIGHT, BOTTOM);
  const x = scale([0, BINS], LEFT, RIGHT);
  const style = `stroke="${color}" fill="${color}" fill-opacity="0.15"`;
  const lines = rows.map((bins, row) => {
    const y = base(steps[row]);
    const points = bins.map((count, bin): Point => [x(bin + 0.5), y - count * height]);
    return line([[LEFT, y], ...points, [RIGHT, y]], style);
  });
  const marked = isSingle ? steps : ticks(rangeOf(steps)).filter(Number.isInteger);
  return chart(
    across,
    marked.map((step) => [base(step), step]),
    lines,
  );
}
