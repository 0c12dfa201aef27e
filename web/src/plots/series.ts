// Curves and bands over time. Point at them for values, drag to zoom, double-click to go back.
import "./language";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { brief, bytesOf, colorOf } from "./values";

export interface SeriesData {
  kind: "series";
  title: string;
  /** Base64: float64 for the times, float32 for the values. */
  t: string;
  series: { label: string; color: string; lines: string[]; bands: [string, string][] }[];
  limits: [number, number] | null;
}

const HEIGHT = 320;
const WIDEST = 760;
const NARROWEST = 240;

export class SeriesChart {
  readonly kind = "series";
  private chart: uPlot | undefined;
  private layout = "";
  private readonly observer = new ResizeObserver(() => this.chart?.setSize(this.size()));
  private readonly repaint = () => this.chart?.redraw(false, true);

  constructor(private readonly root: HTMLElement) {
    this.observer.observe(root);
    window.addEventListener("themechange", this.repaint);
  }

  show(plot: SeriesData): void {
    const columns: (number | null)[][] = [];
    const series: uPlot.Series[] = [{ label: "t", value: showValue }];
    const bands: uPlot.Band[] = [];
    const add = (values: string, style: uPlot.Series) => {
      const numbers = new Float32Array(bytesOf(values).buffer);
      columns.push(Array.from(numbers, (value) => (Number.isFinite(value) ? value : null)));
      return series.push({ value: showValue, points: { show: false }, ...style }) - 1;
    };
    for (const each of plot.series) {
      const [label, color] = [String(each.label), colorOf(each.color)];
      for (const edges of each.bands) {
        const [low, high] = edges.map((edge) => add(edge, { width: 0, class: "plot-unlisted" }));
        bands.push({ series: [high, low], fill: `${color}29` });
      }
      const stroke = each.lines.length > 1 ? `${color}80` : color;
      for (const [i, line] of each.lines.entries()) {
        add(line, { label, stroke, width: 1.5, class: i ? "plot-unlisted" : undefined });
      }
    }
    const data = [Array.from(new Float64Array(bytesOf(plot.t).buffer)), ...columns];
    const layout = JSON.stringify([plot.title, plot.limits, series, bands]);
    if (this.chart && layout === this.layout) {
      this.chart.setData(data as uPlot.AlignedData);
      return;
    }
    this.layout = layout;
    this.chart?.destroy();
    const limits = plot.limits?.map(Number) as [number, number] | undefined;
    const options: uPlot.Options = {
      ...this.size(),
      title: String(plot.title),
      series,
      bands,
      scales: { x: { time: false }, y: limits ? { range: limits } : {} },
      axes: [this.axis(), { ...this.axis(), size: 64 }],
      cursor: { points: { show: false } },
    };
    this.chart = new uPlot(options, data as uPlot.AlignedData, this.root);
  }

  destroy(): void {
    this.observer.disconnect();
    window.removeEventListener("themechange", this.repaint);
    this.chart?.destroy();
  }

  private size(): { width: number; height: number } {
    return { width: Math.min(Math.max(this.root.clientWidth, NARROWEST), WIDEST), height: HEIGHT };
  }

  private axis(): uPlot.Axis {
    const themed = (name: string) => () => getComputedStyle(this.root).getPropertyValue(name);
    const rule = { stroke: themed("--border"), width: 1 };
    const values = (_: uPlot, ticks: number[]) => ticks.map((tick) => brief(tick, 7));
    const font = `12px ${getComputedStyle(this.root).fontFamily}`;
    return { font, stroke: themed("--muted"), grid: rule, ticks: rule, values };
  }
}

function showValue(_: uPlot, value: number | null): string {
  return value == null ? "–" : brief(value, 6);
}
