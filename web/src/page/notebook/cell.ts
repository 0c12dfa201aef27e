// What all cells share. A cell is plain text until it nears the screen, so long notebooks open fast.
import { type EditorState, type Extension, Prec } from "@codemirror/state";
import { EditorView, keymap } from "@codemirror/view";
import type { Cell } from "../../storage";
import { isCompleting, showsSignature } from "../editor/assist";
import { createEditorState, type EditorOptions } from "../editor/editor";
import { type MatchMark, markMatches } from "../editor/marks";
import type { OutputContext } from "../outputs/output-view";
import { box, element, fill } from "../ui/dom";
import type { History } from "./history";
import { sharedHistory } from "./text-history";

/** What a cell needs from its notebook. */
export interface CellOwner extends OutputContext {
  history: History;
  changed(cell: CellView, isSource?: boolean): void;
  run(cell: CellView): void;
  stop(cell: CellView): void;
  unfoldAround(cell: CellView): void;
  /** The cursor has left the editor through its top (-1) or bottom (1). */
  leave(cell: CellView, direction: -1 | 1): void;
}

/** A pasted picture can be a megabyte on one line. */
const LONGEST_PLACEHOLDER = 5000;

export class CellView {
  readonly element: HTMLElement;
  editor: EditorView | null = null;
  protected readonly input = box("cell-input");
  protected isRevealed = false;
  /** The text and cursor of an editor that was closed. */
  private closedState: EditorState | null = null;
  private matches: MatchMark[] = [];

  /** `data` is current but for its outputs. */
  constructor(
    readonly data: Cell,
    protected readonly owner: CellOwner,
  ) {
    const name = `${data.cell_type} cell`;
    const attributes = { class: "cell", role: "group", tabindex: -1, "aria-label": name };
    this.element = element("div", { ...attributes, "data-type": data.cell_type }, this.input);
    this.drawPlaceholder();
  }

  get type(): string {
    return this.data.cell_type;
  }

  /** With the line ends that the editor has, so that positions agree. */
  get source(): string {
    return this.data.source.replace(/\r\n?/g, "\n");
  }

  get tags(): string[] {
    const { tags } = this.data.metadata;
    return Array.isArray(tags) ? tags.map(String) : [];
  }

  toJSON(): Cell {
    return { ...this.data };
  }

  /** Builds the real content. The promise settles when maths, images and outputs are in place. */
  async reveal(): Promise<void> {
    this.isRevealed = true;
    this.openEditor();
  }

  /** Frees what `reveal` made. The cell can be revealed again. */
  conceal(): void {
    this.isRevealed = false;
    this.closeEditor();
  }

  /** Every open editor listens to the whole document, and so slows each key down. */
  closeEditor(): void {
    if (!this.editor) return;
    this.closedState = this.editor.state;
    this.editor.destroy();
    this.editor = null;
    this.drawPlaceholder();
  }

  /** Makes the source visible, without taking the focus. */
  showSource(): EditorView {
    this.owner.unfoldAround(this);
    if (!this.isRevealed) void this.reveal();
    this.input.hidden = false;
    return this.openEditor();
  }

  edit(position?: number): void {
    const editor = this.showSource();
    if (position !== undefined) editor.dispatch({ selection: { anchor: position } });
    editor.focus();
    editor.dispatch({ scrollIntoView: true });
  }

  /** The editor, wherever the cell is and whether or not its source shows. */
  liveEditor(): EditorView {
    if (!this.isRevealed) void this.reveal();
    return this.openEditor();
  }

  /** Goes through the editor, which puts the change in the undo history. */
  replace(changes: { from: number; to: number; insert: string }[]): void {
    this.liveEditor().dispatch({ changes });
  }

  showMatches(matches: MatchMark[]): void {
    if (this.editor && (matches.length || this.matches.length)) markMatches(this.editor, matches);
    this.matches = matches;
  }

  /** Undefined takes the key away. */
  setMetadata(key: string, value: unknown): void {
    if (value === undefined) delete this.data.metadata[key];
    else this.data.metadata[key] = value;
    this.owner.changed(this);
  }

  protected editorSetup(): Pick<EditorOptions, "language" | "name" | "extensions"> {
    return { language: "text", name: "Raw text", extensions: [] };
  }

  protected sourceChanged(): void {
    this.owner.changed(this, true);
  }

  protected openEditor(): EditorView {
    if (this.editor) return this.editor;
    this.editor = new EditorView({ state: this.closedState ?? this.createState() });
    fill(this.input, this.editor.dom);
    if (this.matches.length || this.closedState) markMatches(this.editor, this.matches);
    this.closedState = null;
    return this.editor;
  }

  private createState(): EditorState {
    const setup = this.editorSetup();
    return createEditorState({
      ...setup,
      text: this.data.source,
      extensions: [this.boundaryKeys(), setup.extensions],
      history: sharedHistory(this, this.owner.history),
      onChange: (text) => {
        this.data.source = text;
        this.sourceChanged();
      },
    });
  }

  private drawPlaceholder(): void {
    const text = `${this.data.source.slice(0, LONGEST_PLACEHOLDER)}\n`;
    fill(this.input, element("pre", { class: "placeholder" }, text));
  }

  private boundaryKeys(): Extension {
    const cross = (direction: -1 | 1) => (view: EditorView) => {
      const { empty, head } = view.state.selection.main;
      const edge = direction < 0 ? 0 : view.state.doc.length;
      const rowOf = (position: number) => view.coordsAtPos(position)?.top ?? Number.NaN;
      const isOnEdgeRow = head === edge || Math.abs(rowOf(head) - rowOf(edge)) < 4;
      if (!empty || !isOnEdgeRow || isCompleting(view)) return false;
      this.owner.leave(this, direction);
      return true;
    };
    const leaveEditor = (view: EditorView) => {
      if (isCompleting(view) || showsSignature(view)) return false;
      this.element.focus({ preventScroll: true });
      return true;
    };
    return Prec.highest(
      keymap.of([
        { key: "ArrowUp", run: cross(-1) },
        { key: "ArrowDown", run: cross(1) },
        { key: "Escape", run: leaveEditor },
      ]),
    );
  }
}
