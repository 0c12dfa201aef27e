// What shows one tag.
import { label } from "../page/ui/dom";
import type { Run, Series } from "./runs";

export interface Track<T> {
  run: Run;
  series: Series<T>;
}

export interface Look {
  smoothing: number;
  isLogarithmic: boolean;
}

export interface Card<T> {
  show(tracks: Track<T>[], look: Look): void;
  /** Passive HTML, which needs no style sheet. */
  still(): string;
  destroy?(): void;
}

export const trackKey = ({ run }: Track<unknown>) => `${run.name} ${run.color}`;

export function runLabel({ name, color }: Run, detail = ""): HTMLElement {
  const dot = label("", "● ");
  dot.style.color = color;
  return label("", dot, name, detail && `: ${detail}`);
}
