// One tag's curves, a run each. Point at them for values, drag to zoom, double-click to go back.
import "../plots/language";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { themedAxis } from "../plots/axis";
import { brief } from "../plots/values";
import { type Card, type Look, type Track, trackKey } from "./card";
import { type Curve, stillCurves } from "./drawings";

const HEIGHT = 200;
const FEW_POINTS = 30;

/** TensorBoard's: a moving average with the bias of its start removed. It passes over NaN. */
export function smoothed(values: number[], weight: number): number[] {
  let [sum, total] = [0, 0];
  return values.map((value) => {
    if (!Number.isFinite(value)) return value;
    sum = sum * weight + value;
    total = total * weight + 1;
    return sum / total;
  });
}

export function scalarCard(target: HTMLElement): Card<number> {
  let chart: uPlot | undefined;
  let layout = "";
  let curves: Curve[] = [];
  let isLogarithmic = false;
  const size = () => ({ width: target.clientWidth || 300, height: HEIGHT });
  const observer = new ResizeObserver(() => chart?.setSize(size()));
  const repaint = () => chart?.redraw(false, true);
  observer.observe(target);
  addEventListener("themechange", repaint);

  /** The run's value at the pointer's step or just before it, and with no pointer its last. */
  function readout(index: number): string {
    const { steps, raw, smooth } = curves[index];
    const step = chart?.data[0][chart.cursor.idx ?? -1] ?? Number.POSITIVE_INFINITY;
    const at = steps.findLastIndex((each) => each <= step);
    if (at < 0) return "–";
    const [value, average] = [brief(raw[at]), brief(smooth[at])];
    return `${value} at ${steps[at]}${average === value ? "" : `, smoothed ${average}`}`;
  }

  function create(tracks: Track<number>[], data: uPlot.AlignedData): uPlot {
    const series = tracks.flatMap(({ run }, index): uPlot.Series[] => [
      {
        class: "board-unlisted",
        stroke: `${run.color}40`,
        points: { show: false },
      },
      {
        label: run.name,
        stroke: run.color,
        width: 1.5,
        points: { show: () => curves[index].steps.length <= FEW_POINTS, size: 4 },
        value: () => readout(index),
      },
    ]);
    const options = {
      ...size(),
      series: [{ class: "board-unlisted" }, ...series],
      scales: { x: { time: false }, y: { distr: isLogarithmic ? 3 : 1 } },
      axes: [
        { ...themedAxis(target), size: 30 },
        { ...themedAxis(target), size: 56 },
      ],
      cursor: { points: { show: false } },
    };
    return new uPlot(options, data, target);
  }

  return {
    show(tracks: Track<number>[], look: Look): void {
      isLogarithmic = look.isLogarithmic;
      curves = tracks.map(({ run, series: { steps, values } }) => ({
        run,
        steps: [...steps],
        raw: [...values],
        smooth: smoothed(values, look.smoothing),
      }));
      const drawable = (values: number[]) =>
        values.map((each) => (Number.isFinite(each) && (each > 0 || !isLogarithmic) ? each : null));
      const data = uPlot.join(curves.map((c) => [c.steps, drawable(c.raw), drawable(c.smooth)]));
      const wanted = `${isLogarithmic} ${tracks.map(trackKey)}`;
      if (chart && wanted === layout) {
        const [[steps], { min = 0, max = 0 }] = [chart.data, chart.scales.x];
        const isZoomed = steps.length > 1 && (min > steps[0] || max < steps[steps.length - 1]);
        chart.setData(data);
        if (isZoomed) chart.setScale("x", { min, max });
        return;
      }
      layout = wanted;
      chart?.destroy();
      chart = create(tracks, data);
    },
    still: () => stillCurves(curves, isLogarithmic),
    destroy(): void {
      observer.disconnect();
      removeEventListener("themechange", repaint);
      chart?.destroy();
    },
  };
}
