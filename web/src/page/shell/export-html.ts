// The notebook as one HTML file, which holds no script and asks for nothing else.
import type { Json } from "../../storage";
import { highlighted } from "../editor/highlight";
import type { CellView } from "../notebook/cell";
import { CodeCell } from "../notebook/code-cell";
import { MarkdownCell } from "../notebook/markdown-cell";
import type { NotebookView } from "../notebook/notebook";
import { OutputView } from "../outputs/output-view";
import { onScreen } from "../outputs/terminal";
import { textBlock } from "../outputs/text";
import { anchorOf } from "../panels/contents";
import { toDataUrl } from "../ui/blobs";
import { box, element, label } from "../ui/dom";
import { joinLines } from "../ui/format";

const POLICY =
  "default-src 'none'; style-src 'unsafe-inline'; img-src data:; media-src data:; font-src data:";

/** Draws the cells anew, off screen, so that folded and unseen outputs are there too. */
class Printout {
  readonly element = box("cells printout");
  private readonly views: OutputView[] = [];

  constructor(private readonly notebook: NotebookView) {}

  async add(cell: CellView): Promise<void> {
    const target = element("div", { class: "cell", "data-type": cell.type });
    this.element.append(target);
    if (cell instanceof MarkdownCell) {
      await cell.reveal();
      target.append(cell.prose.cloneNode(true));
      return;
    }
    const count = cell.data.execution_count;
    const code = highlighted(cell.source, cell instanceof CodeCell ? "python" : "");
    const outputs = box("outputs");
    target.append(
      box("cell-gutter", label("execution-count", count ? `[${count}]` : "")),
      box("cell-frame", element("pre", { class: "placeholder" }, code)),
      outputs,
    );
    for (const output of cell.toJSON().outputs ?? []) await this.addOutput(outputs, output);
  }

  /** Gives the markup, with canvases as pictures and without the controls. */
  serialize(): string {
    const all = <Node extends Element>(selector: string) =>
      this.element.querySelectorAll<Node>(selector);
    for (const canvas of all<HTMLCanvasElement>("canvas")) {
      const { width, height } = canvas.getBoundingClientRect();
      const size = { width: Math.round(width), height: Math.round(height) };
      canvas.replaceWith(
        element("img", {
          src: canvas.toDataURL(),
          alt: "Plot",
          class: canvas.className,
          style: canvas.style.cssText,
          ...size,
        }),
      );
    }
    for (const control of all(".outputs :is(button, .offer:has(+ img))")) control.remove();
    for (const link of all("[data-href]"))
      link.setAttribute("href", link.getAttribute("data-href") ?? "");
    for (const heading of all(".prose :is(h1, h2, h3, h4, h5, h6)"))
      heading.id = anchorOf(heading.textContent);
    return this.element.getHTML({ serializableShadowRoots: true });
  }

  remove(): void {
    for (const view of this.views) view.remove();
    this.element.remove();
  }

  private async addOutput(target: HTMLElement, output: Json): Promise<void> {
    if (output.output_type === "stream") {
      const attributes = { class: "output", "data-type": output.name };
      target.append(element("div", attributes, textBlock(onScreen(joinLines(output.text)))));
      return;
    }
    const view = new OutputView(null, this.notebook);
    this.views.push(view);
    target.append(view.element);
    await view.draw(output);
  }
}

/** Only the fonts that the page has used are embedded. */
async function embeddedFont(rule: CSSFontFaceRule): Promise<string> {
  const bare = (family: string) => family.replaceAll('"', "");
  const family = bare(rule.style.getPropertyValue("font-family"));
  const isUsed = [...document.fonts].some(
    (face) => face.status === "loaded" && bare(face.family) === family,
  );
  const file = /url\("?([^")]+\.woff2)/.exec(rule.style.getPropertyValue("src"))?.[1];
  if (!isUsed || !file) return "";
  const response = await fetch(new URL(file, rule.parentStyleSheet?.href ?? location.href));
  const url = await toDataUrl(await response.blob());
  return rule.cssText.replace(/src:[^;}]+/, `src: url(${url})`);
}

async function styleSheet(): Promise<string> {
  const sheets = [...document.styleSheets].filter((sheet) => sheet.href?.endsWith("/page.css"));
  const rules = sheets.flatMap((sheet) => [...sheet.cssRules]);
  const texts = rules.map((rule) =>
    rule instanceof CSSFontFaceRule ? embeddedFont(rule) : rule.cssText,
  );
  return (await Promise.all(texts)).join("\n");
}

export async function notebookAsHtml(notebook: NotebookView, title: string): Promise<string> {
  const printout = new Printout(notebook);
  document.body.append(printout.element);
  try {
    await Promise.all(notebook.cells.map((cell) => printout.add(cell)));
    // Plots paint, and fonts are asked for, only once the browser has laid them out.
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    await document.fonts.ready;
    return `<!doctype html>
<html lang="en" class="exported" data-theme="${document.documentElement.dataset.theme}">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
${element("title", {}, title).outerHTML}
<style>${await styleSheet()}</style>
<main class="cells">${printout.serialize()}</main>
</html>
`;
  } finally {
    printout.remove();
  }
}
