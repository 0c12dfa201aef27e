// Draws the plots of tablab.sim. python/tablab/sim/_plot writes their data, beside a still image.
import type { Renderer } from "../page/outputs/renderer";
import { type FieldData, FieldPlayer } from "./field";
import "./plots.css";
import { SeriesChart, type SeriesData } from "./series";

type PlotData = (SeriesData | FieldData) & { description: string };

export const render: Renderer = async (target, { data, signal }) => {
  const root = document.createElement("figure");
  root.className = "plot";
  target.append(root);
  let view: SeriesChart | FieldPlayer | undefined;
  signal.addEventListener("abort", () => view?.destroy());

  // A view outlives updates, so that a slider neither restarts an animation nor makes it flicker.
  async function show(plot: PlotData): Promise<void> {
    root.setAttribute("aria-label", String(plot.description));
    if (view?.kind !== plot.kind) {
      view?.destroy();
      root.replaceChildren();
      view = plot.kind === "field" ? new FieldPlayer(root) : new SeriesChart(root);
    }
    if (view instanceof FieldPlayer) await view.show(plot as FieldData);
    else view?.show(plot as SeriesData);
  }

  try {
    await show(data as PlotData);
  } catch {
    view?.destroy();
    root.remove();
    return false;
  }
  return {
    update(next) {
      show(next as PlotData).catch((error) => {
        view?.destroy();
        view = undefined;
        root.textContent = `This plot could not be drawn: ${error}`;
      });
    },
  };
};
