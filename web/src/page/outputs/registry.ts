// The output types that the page can show, the most preferred first.
import { WIDGET_MIME } from "../../widgets/stills";
import { renderHtml, renderScript } from "./html";
import { renderJson } from "./json";
import type { Renderer } from "./renderer";
import {
  renderImage,
  renderLatex,
  renderMarkdownOutput,
  renderPlainText,
  renderPlayer,
} from "./standard";
import { renderWidget } from "./widget";

type Row = [mime: string, load: () => Renderer | Promise<Renderer>];

const IMAGES = ["image/svg+xml", "image/png", "image/jpeg", "image/gif", "image/webp"];
const RECORDINGS = ["audio/wav", "audio/mpeg", "audio/ogg", "video/mp4", "video/webm"];

/** A heavy renderer is loaded on first use: `async () => (await import("...")).render`. */
export const RENDERERS: Row[] = [
  // Interactive plots
  ["application/vnd.tablab.plot.v1+json", async () => (await import("../../plots")).render],
  [
    "application/vnd.tablab.tensorboard.v1+json",
    async () => (await import("../../tensorboard")).render,
  ],

  // Standard types
  [WIDGET_MIME, () => renderWidget],
  ["text/html", () => renderHtml],
  ["text/markdown", () => renderMarkdownOutput],
  ["text/latex", () => renderLatex],
  ...IMAGES.map((mime): Row => [mime, () => renderImage]),
  ...RECORDINGS.map((mime): Row => [mime, () => renderPlayer]),
  ["application/javascript", () => renderScript],
  ["application/json", () => renderJson],
  ["text/plain", () => renderPlainText],
];
