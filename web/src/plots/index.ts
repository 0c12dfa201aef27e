// Draws the plots of tablab.sim. python/tablab/sim/_plot writes their data, beside a still image.
import type { Renderer } from "../page/outputs/renderer";
import { type FieldData, FieldPlayer } from "./field";
import "./plots.css";
import { SeriesChart, type SeriesData } from "./series";
import { type SpaceData, SpaceView } from "./space";

type PlotData = (SeriesData | FieldData | SpaceData) & { description: string; note?: string };

interface View {
  kind: string;
  show(plot: PlotData): void | Promise<void>;
  destroy(): void;
}

const VIEWS = { series: SeriesChart, field: FieldPlayer, space: SpaceView };

export const render: Renderer = async (target, { data, signal }) => {
  const root = document.createElement("figure");
  root.className = "plot";
  const note = document.createElement("p");
  note.className = "plot-note";
  target.append(root, note);
  let view: View | undefined;
  signal.addEventListener("abort", () => view?.destroy());

  // A view outlives updates, so that a slider neither restarts an animation nor makes it flicker.
  async function show(plot: PlotData): Promise<void> {
    root.setAttribute("aria-label", String(plot.description));
    if (view?.kind !== plot.kind) {
      view?.destroy();
      root.replaceChildren();
      view = new VIEWS[plot.kind](root) as View;
    }
    note.textContent = String(plot.note ?? "");
    await view.show(plot);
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
