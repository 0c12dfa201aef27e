// The stock views put the kernel's text into the page as HTML. Cell code must not reach the DOM.
import { ErrorWidgetView } from "@jupyter-widgets/base";
import * as controls from "@jupyter-widgets/controls";
import DOMPurify from "dompurify";
import { sanitize } from "../page/markdown/sanitize";

const INLINE_TAGS = ["b", "br", "code", "em", "i", "small", "span", "strong", "sub", "sup", "u"];
const OWN_WIDGETS_ONLY = "tablab shows the widgets of ipywidgets and anywidget, and no others.";
const MATHS = /\$|\\[([]/;
const DELIMITERS = [
  { left: "$$", right: "$$", display: true },
  { left: "\\[", right: "\\]", display: true },
  { left: "$", right: "$", display: false },
  { left: "\\(", right: "\\)", display: false },
];

export function inlineHtml(source: string): string {
  return DOMPurify.sanitize(source, { ALLOWED_TAGS: INLINE_TAGS, ALLOWED_ATTR: ["style"] });
}

function showHtml(view: controls.HTMLView | controls.HTMLMathView): void {
  const html = String(view.model.get("value"));
  view.content.replaceChildren(sanitize(html, () => Promise.reject()).nodes);
  controls.StringView.prototype.update.call(view);
}

class HTMLView extends controls.HTMLView {
  override update(): void {
    showHtml(this);
  }
}

class HTMLMathView extends controls.HTMLMathView {
  override update(): void {
    showHtml(this);
    this.typeset(this.content);
  }
}

/** Its buttons have only icons. */
class PlayView extends controls.PlayView {
  override render(): void {
    super.render();
    this.playPauseButton.title = "Play or pause";
    this.stopButton.title = "Stop";
    this.repeatButton.title = "Repeat";
  }
}

export const safeViews = { HTMLView, HTMLMathView, PlayView };

// The manager makes this view by itself, so there is no subclass to hand to it.
ErrorWidgetView.prototype.render = function (this: ErrorWidgetView) {
  this.el.className = "widget-failure";
  this.el.textContent = `${this.generateErrorMessage().msg}. ${OWN_WIDGETS_ONLY}`;
};

// Labels and HTMLMath would look for MathJax.
controls.DescriptionView.prototype.typeset = (element: HTMLElement, text?: string) => {
  if (text !== undefined) element.textContent = text;
  if (!MATHS.test(element.textContent ?? "")) return;
  void import("katex/contrib/auto-render").then(({ default: typeset }) =>
    typeset(element, { delimiters: DELIMITERS, throwOnError: false }),
  );
};
