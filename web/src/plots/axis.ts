// An axis for uPlot, in the page's theme.
import type uPlot from "uplot";
import { brief } from "./values";

export function themedAxis(root: HTMLElement): uPlot.Axis {
  const themed = (name: string) => () => getComputedStyle(root).getPropertyValue(name);
  const rule = { stroke: themed("--border"), width: 1 };
  // On a logarithmic scale, most ticks go without a label.
  const values = (_: uPlot, ticks: (number | null)[]) =>
    ticks.map((tick) => (tick === null ? null : brief(tick, 7)));
  const font = `12px ${getComputedStyle(root).fontFamily}`;
  return { font, stroke: themed("--muted"), grid: rule, ticks: rule, values };
}
