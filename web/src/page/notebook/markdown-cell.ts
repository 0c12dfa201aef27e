// A text cell. While it is edited, the rendered text below the editor is a live preview.
import { EditorView, placeholder } from "@codemirror/view";
import type { Cell } from "../../storage";
import { findHeadings, type Heading, renderMarkdown } from "../markdown/markdown";
import { mediaUrl, toDataUrl } from "../ui/blobs";
import { box } from "../ui/dom";
import { joinLines } from "../ui/format";
import { type CellOwner, CellView } from "./cell";
import { freshId } from "./cell-data";

const PREVIEW_DELAY_MS = 150;

export class MarkdownCell extends CellView {
  readonly prose = box("prose");
  private rendering: Promise<void> = Promise.resolve();
  private renderedSource: string | null = null;
  private knownHeadings: Heading[] | null = null;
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
    this.knownHeadings = null;
    clearTimeout(this.previewTimer);
    this.previewTimer = setTimeout(() => void this.render(), PREVIEW_DELAY_MS);
    super.sourceChanged();
  }

  private render(): Promise<void> {
    if (this.renderedSource !== this.data.source) {
      this.renderedSource = this.data.source;
      this.rendering = renderMarkdown(this.prose, this.source, (source) => this.resolve(source));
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
