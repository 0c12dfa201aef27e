// The output types that the page can show, the most preferred first.
import type { Renderer } from "./renderer";

type Loader = () => Promise<Renderer>;

/** A heavy renderer is loaded on first use: `async () => (await import("...")).render`. */
export const RENDERERS: [mime: string, load: Loader][] = [
  // Interactive plots

  // Widgets

  // Standard types
];
