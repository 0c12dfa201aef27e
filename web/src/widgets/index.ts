// Shows ipywidgets. Their front end is large, so it is a bundle of its own, loaded on first use.
import type { Session } from "../session/session";
import type { StoredOutput } from "../shared/protocol";

export const WIDGET_MIME = "application/vnd.jupyter.widget-view+json";

/** Draws one output inside an Output widget, just as a cell would. */
export type RenderOutput = (output: StoredOutput) => HTMLElement;

export class Widgets {
  /** Make one for each Session, before any cell runs. */
  constructor(
    readonly session: Session,
    readonly renderOutput: RenderOutput,
  ) {}

  /** The view for a WIDGET_MIME value, or null if the kernel has no such widget (a saved one). */
  render(_view: unknown): HTMLElement | null {
    return null;
  }
}
