// A text cell. While it is edited, the rendered text below the editor is a live preview.
import { EditorView, placeholder } from "@codemirror/view";
import type { Cell } from "../../storage";
import { type Formula, type MathContext, mathContexts } from "../markdown/equations";
import { findFormulas, findHeadings, type Heading, renderMarkdown } from "../markdown/markdown";
import { mediaUrl, toDataUrl } from "../ui/blobs";
import { box } from "../ui/dom";
import { joinLines } from "../ui/format";
import { type CellOwner, CellView } from "./cell";
import { freshId } from "./cell-data";

const PREVIEW_DELAY_MS = 150;

/** Numbers the equations through the notebook, and lets every cell use its macros. */
export function shareMaths(cells: CellView[]): void {
  const texts = cells.filter((cell) => cell instanceof MarkdownCell);
  const contexts = mathContexts(texts.map((cell) => cell.formulas));
  for (const [index, cell] of texts.entries()) cell.setMaths(contexts[index]);
}

export class MarkdownCell extends CellView {
  readonly prose = box("prose");
  private rendering: Promise<void> = Promise.resolve();
  private renderedSource: string | null = null;
  private knownHeadings: Heading[] | null = null;
  private knownFormulas: Formula[] | null = null;
  private maths: MathContext | undefined;
  private previewTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(data: Cell, owner: CellOwner) {
    super(data, owner);
    this.element.append(this.prose);
    this.prose.addEventListener("dblclick", () => this.edit());
  }

  get headings(): Heading[] {
    this.knownHeadings ??= findHeadings(this.source);
    return this.knownHeadings;
  }

  get formulas(): Formula[] {
    this.knownFormulas ??= findFormulas(this.source);
    return this.knownFormulas;
  }

  setMaths(context: MathContext): void {
    const isSame = !this.formulas.length || JSON.stringify(context) === JSON.stringify(this.maths);
    this.maths = context;
    if (isSame) return;
    this.renderedSource = null;
    if (this.isRevealed) this.renderSoon();
  }

  get showsSource(): boolean {
    return this.isRevealed && !this.input.hidden;
  }

  override reveal(): Promise<void> {
    if (!this.isRevealed) this.input.hidden = true;
    this.isRevealed = true;
    if (this.showsSource) this.openEditor();
    return this.render();
  }

  finishEditing(): void {
    if (this.input.contains(document.activeElement)) this.element.focus({ preventScroll: true });
    void this.reveal();
    this.input.hidden = true;
  }

  protected override editorSetup() {
    const attach = (transfer: DataTransfer | null) => {
      const images = [...(transfer?.files ?? [])].filter((file) => file.type.startsWith("image/"));
      for (const image of images) void this.attach(image);
      return images.length > 0;
    };
    const extensions = [
      placeholder("Write Markdown, with $maths$. Shift+Enter finishes."),
      EditorView.domEventHandlers({
        paste: (event) => attach(event.clipboardData),
        drop: (event) => attach(event.dataTransfer),
      }),
    ];
    return { language: "markdown" as const, name: "Markdown", extensions };
  }

  protected override sourceChanged(): void {
    this.knownHeadings = this.knownFormulas = null;
    this.renderSoon();
    super.sourceChanged();
  }

  private renderSoon(): void {
    clearTimeout(this.previewTimer);
    this.previewTimer = setTimeout(() => void this.render(), PREVIEW_DELAY_MS);
  }

  private render(): Promise<void> {
    if (this.renderedSource !== this.data.source) {
      this.renderedSource = this.data.source;
      this.rendering = renderMarkdown(
        this.prose,
        this.source,
        (source) => this.resolve(source),
        this.maths,
      );
    }
    return this.rendering;
  }

  private async resolve(source: string): Promise<string> {
    if (!source.startsWith("attachment:")) return this.owner.resolveMedia(source);
    const name = source.slice("attachment:".length);
    const attachments = this.data.attachments ?? {};
    const bundle = attachments[name] ?? attachments[decodeURIComponent(name)];
    const [[mime, content]] = Object.entries(bundle);
    return mediaUrl(mime, joinLines(content));
  }

  private async attach(image: File): Promise<void> {
    const content = (await toDataUrl(image)).split(",")[1];
    // A name of its own lets cells be merged without one picture replacing another.
    const name = `${freshId()}-${image.name.replace(/[^\w.-]/g, "_")}`;
    this.data.attachments = { ...this.data.attachments, [name]: { [image.type]: content } };
    const editor = this.openEditor();
    editor.dispatch(editor.state.replaceSelection(`![${image.name}](attachment:${name})`));
  }
}
