// Curves and bands over time. Point at them for values, drag to zoom, double-click to go back.
import "./language";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { themedAxis } from "./axis";
import { type Group, readout } from "./readout";
import { brief, bytesOf, colorOf } from "./values";

interface Samples {
  /** Base64: float64 for the times, float32 for the values. */
  t: string;
  /** With no lines, a series' one band is the range that its curves fill. */
  series: { label: string; color: string; lines: string[]; bands: [string, string][] }[];
}

export interface SeriesData extends Samples {
  kind: "series";
  title: string;
  limits: [number, number] | null;
  /** A name for each line of a series. */
  members?: string[];
  /** Of a long run, the samples above draw only the whole. These hold at any zoom. */
  detail?: Samples;
}

function columnsOf({ t, series }: Samples): uPlot.AlignedData {
  const values = series
    .flatMap(({ bands, lines }) => [...bands.flat(), ...lines])
    .map((packed) => new Float32Array(bytesOf(packed).buffer))
    .map((numbers) => Array.from(numbers, (value) => (Number.isFinite(value) ? value : null)));
  return [Array.from(new Float64Array(bytesOf(t).buffer)), ...values];
}

const FEW_TIMES = 8;
const HEIGHT = 320;
const WIDEST = 760;
const NARROWEST = 240;

export class SeriesChart {
  readonly kind = "series";
  private chart: uPlot | undefined;
  private layout = "";
  private plot!: SeriesData;
  private showsDetail = false;
  private readonly observer = new ResizeObserver(() => this.chart?.setSize(this.size()));
  private readonly repaint = () => this.chart?.redraw(false, true);

  constructor(private readonly root: HTMLElement) {
    this.observer.observe(root);
    window.addEventListener("themechange", this.repaint);
  }

  show(plot: SeriesData): void {
    const data = columnsOf(plot);
    const series: uPlot.Series[] = [{ label: "t", value: showValue }];
    const bands: uPlot.Band[] = [];
    const groups: number[][] = [];
    const points = { show: data[0].length <= FEW_TIMES };
    for (const each of plot.series) {
      const [label, color] = [String(each.label), colorOf(each.color)];
      const add = (style: uPlot.Series) =>
        series.push({ class: "plot-unlisted", points, pxAlign: 0, ...style }) - 1;
      const isRange = each.lines.length === 0;
      const edge = isRange ? { stroke: color, width: 1 } : { width: 0, points: { show: false } };
      const stroke = each.lines.length > 1 ? `${color}80` : color;
      const group: Group = {
        bands: each.bands.map(() => [add(edge), add(edge)]),
        lines: each.lines.map(() => add({ stroke, width: 1.5 })),
      };
      const fill = color + (isRange ? "99" : "29");
      for (const [low, high] of group.bands) bands.push({ series: [high, low], fill });
      const places = [...group.lines, ...group.bands.flat()];
      const value = (chart: uPlot) => readout(chart, group, this.plot.members ?? []);
      Object.assign(series[places[0]], { label, class: undefined, value });
      groups.push(places);
    }
    this.plot = plot;
    const layout = JSON.stringify([plot.title, plot.limits, series, bands]);
    const zoom = this.zoom;
    this.showsDetail = false;
    if (this.chart && layout === this.layout) {
      this.chart.setData(data);
      const [first, last] = [data[0][0], data[0][data[0].length - 1]];
      if (zoom && first <= zoom.min && zoom.max <= last) this.chart.setScale("x", zoom);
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
      axes: [themedAxis(this.root), { ...themedAxis(this.root), size: 64 }],
      cursor: { points: { show: false } },
      hooks: {
        // The nearest member changes as the pointer moves up or down, which uPlot overlooks.
        setCursor: [(chart) => chart.setLegend({ idx: chart.cursor.idx ?? undefined }, false)],
        setScale: [(_, name) => name === "x" && queueMicrotask(() => this.chooseSamples())],
        setSeries: [
          (chart, lead, { show }) => {
            const others = groups.find((places) => places[0] === lead)?.slice(1) ?? [];
            for (const place of show === undefined ? [] : others) chart.setSeries(place, { show });
          },
        ],
      },
    };
    this.chart = new uPlot(options, data, this.root);
  }

  /** The stretch of time on show, unless that is all of it. */
  private get zoom(): { min: number; max: number } | null {
    const [t, { min, max }] = [this.chart?.data[0] ?? [], this.chart?.scales.x ?? {}];
    return min != null && max != null && (min > t[0] || max < t[t.length - 1])
      ? { min, max }
      : null;
  }

  private chooseSamples(): void {
    const { chart, zoom, plot } = this;
    if (!chart || !plot.detail || this.showsDetail === Boolean(zoom)) return;
    this.showsDetail = Boolean(zoom);
    chart.setData(columnsOf(zoom ? plot.detail : plot));
    if (zoom) chart.setScale("x", zoom);
  }

  destroy(): void {
    this.observer.disconnect();
    window.removeEventListener("themechange", this.repaint);
    this.chart?.destroy();
  }

  private size(): { width: number; height: number } {
    return { width: Math.min(Math.max(this.root.clientWidth, NARROWEST), WIDEST), height: HEIGHT };
  }
}

function showValue(_: uPlot, value: number | null): string {
  return value == null ? "–" : brief(value, 6);
}
