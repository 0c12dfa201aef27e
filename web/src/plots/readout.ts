// What the legend of a chart says about the place under the pointer.
import type uPlot from "uplot";
import { brief } from "./values";

/** The places in the chart of one quantity's series. */
export interface Group {
  lines: number[];
  /** The widest first. */
  bands: [low: number, high: number][];
}

const SHARES = ["90%", "50%"];

export function readout(chart: uPlot, { lines, bands }: Group, members: string[]): string {
  const { idx: index, top = 0 } = chart.cursor;
  if (index == null) return "–";
  const at = (series: number) => chart.data[series][index];
  const text = (series: number, digits = 4) =>
    at(series) == null ? "–" : brief(Number(at(series)), digits);
  const spans = bands.map(([low, high]) => `${text(low)} to ${text(high)}`);
  if (lines.length === 0) return spans.join();
  if (bands.length) {
    const parts = spans.map((span, place) => `${SHARES[place]}: ${span}`);
    return `${text(lines[0])} (${parts.reverse().join("; ")})`;
  }
  if (lines.length === 1) return text(lines[0], 6);
  const pointed = chart.posToVal(top, "y");
  const distances = lines.map((series) => Math.abs((at(series) ?? Infinity) - pointed));
  const nearest = Math.max(0, distances.indexOf(Math.min(...distances)));
  return `${text(lines[nearest], 6)} (${members[nearest] ?? `curve ${nearest + 1}`})`;
}
