// The list of cells, and the selection.
import { closeCompletion } from "@codemirror/autocomplete";
import type { Session } from "../../session/session";
import type { ExecuteReply } from "../../shared/protocol";
import type { Cell } from "../../storage";
import type { ResolveMedia } from "../markdown/sanitize";
import type { CellLine } from "../outputs/traceback";
import { oncePerFrame } from "../ui/dom";
import { hideNotice, showNotice } from "../ui/notices";
import { type CellOwner, CellView } from "./cell";
import { newCell } from "./cell-data";
import { CellGroups } from "./cell-groups";
import { CodeCell } from "./code-cell";
import { type Change, History } from "./history";
import { MarkdownCell, shareMaths } from "./markdown-cell";
import { RunQueue } from "./run-queue";
import { Sections } from "./sections";

interface Splice {
  index: number;
  removed: CellView[];
  inserted: CellView[];
}

/**
 * "change" is anything to save. "source" is a change of the text or order of cells, and "outline"
 * is one of those that may touch the headings.
 */
type NotebookEvent = "change" | "source" | "outline" | "select" | "queue";

const VIEWS = new Map<string, typeof CellView>([
  ["code", CodeCell],
  ["markdown", MarkdownCell],
]);
const REVEALED_AT_ONCE = 8;

export class NotebookView implements CellOwner {
  readonly element: HTMLElement;
  readonly queue: RunQueue;
  readonly sections: Sections;
  readonly history = new History();
  cells: CellView[] = [];
  /** The cell with the cursor. The selection reaches from `anchor` to it. */
  active!: CellView;
  selected: CellView[] = [];
  /** The cell whose error ended the last run out of sight. */
  unseenFailure: CodeCell | null = null;
  onHelp = (_text: string) => {};
  private anchor!: CellView;
  private readonly events = new EventTarget();
  private readonly groups: CellGroups;

  constructor(
    readonly session: Session,
    readonly resolveMedia: ResolveMedia,
    private readonly scroller: HTMLElement,
  ) {
    this.groups = new CellGroups(scroller);
    this.element = this.groups.element;
    this.sections = new Sections(this);
    this.queue = new RunQueue(session);
    this.queue.onChange = () => this.emit("queue");
    this.queue.onStop = () => this.forgetFailure();
    session.on("state", (state) => state === "starting" && this.forgetFailure());
    this.queue.onOutput = () => this.emit("change");
    this.queue.onPrompt = (cell) => this.unfoldAround(cell);
    this.queue.onReply = (cell, reply) => this.takeReply(cell, reply);
    // A widget is saved as it looks.
    session.on("comm", () => this.emit("change"));
    this.on(
      "outline",
      oncePerFrame(() => shareMaths(this.cells)),
    );
    session.on("displayUpdate", (display) => {
      const holders = this.codeCells().filter((cell) => cell.outputs.updateDisplay(display));
      if (holders.length) this.emit("change");
    });
    this.element.addEventListener("focusin", ({ target }) => {
      const cell = this.cellAt(target);
      const isEditing = (target as Element).matches(".cm-content");
      if (cell && (!this.selected.includes(cell) || isEditing)) this.mark(cell, cell);
    });
    this.element.addEventListener("focusout", () => this.history.endStep());
    this.element.addEventListener("mousedown", (event) => this.selectByMouse(event));
  }

  outputChanged(): void {
    this.emit("change");
  }

  get activeIndex(): number {
    return this.cells.indexOf(this.active);
  }

  /** Its place in the active cell's text, or null in command mode. */
  private get cursor(): number | null {
    const editor = this.active?.editor;
    return editor?.contentDOM === document.activeElement ? editor.state.selection.main.head : null;
  }

  on(name: NotebookEvent, listener: () => void): void {
    this.events.addEventListener(name, listener);
  }

  codeCells(cells = this.cells): CodeCell[] {
    return cells.filter((cell) => cell instanceof CodeCell);
  }

  cellAt(target: EventTarget | null): CellView | undefined {
    return this.groups.cellAt(target);
  }

  createCell(data: Cell): CellView {
    const View = VIEWS.get(data.cell_type) ?? CellView;
    return new View(data, this);
  }

  /** Shows another list of cells. This is no edit, and cannot be undone. */
  load(cells: Cell[]): void {
    const index = Math.max(0, this.activeIndex);
    const cursor = this.cursor;
    const views = (cells.length ? cells : [newCell("code")]).map((cell) => this.createCell(cell));
    this.apply({ index: 0, removed: this.cells, inserted: views });
    this.history.clear();
    shareMaths(views);
    this.sections.draw();
    for (const cell of views.slice(0, REVEALED_AT_ONCE)) void cell.reveal();
    const active = views[Math.min(index, views.length - 1)];
    this.mark(active, active);
    if (cursor !== null) active.edit(Math.min(cursor, active.source.length));
    this.emit("source", "outline");
  }

  /** Every change to the list goes through here, as one step of undo. */
  splice(index: number, count: number, cells: CellView[]): void {
    const isEmptied = count === this.cells.length && cells.length === 0;
    const inserted = isEmptied ? [this.createCell(newCell("code"))] : cells;
    const splice = { index, removed: this.cells.slice(index, index + count), inserted };
    this.history.record(this.edit(splice));
  }

  undo(): void {
    this.showChanged(this.history.go("undo"));
  }

  redo(): void {
    this.showChanged(this.history.go("redo"));
  }

  /** Selects in command mode. */
  select(cell: CellView, anchor = cell): void {
    this.unfoldAround(cell);
    void cell.reveal();
    this.mark(cell, anchor);
    cell.element.focus({ preventScroll: true });
    this.scrollTo(cell);
  }

  step(direction: -1 | 1, extend = false): void {
    const next = this.neighbour(this.active, direction);
    if (next) this.select(next, extend ? this.anchor : next);
  }

  runCells(cells: CellView[]): void {
    this.forgetFailure();
    if (this.active.editor) closeCompletion(this.active.editor);
    for (const cell of cells) {
      if (cell instanceof MarkdownCell && cell.showsSource) cell.finishEditing();
    }
    this.queue.add(this.codeCells(cells));
  }

  changed(cell: CellView, isSource = false): void {
    if (!cell.element.isConnected) return;
    this.emit("change");
    if (isSource) this.emit("source");
    if (isSource && cell instanceof MarkdownCell) this.emit("outline");
  }

  run(cell: CellView): void {
    this.runCells([cell]);
  }

  stop(cell: CellView): void {
    if (cell === this.queue.running) this.queue.stop();
    else this.queue.cancel(this.codeCells([cell]));
  }

  leave(cell: CellView, direction: -1 | 1): void {
    const next = this.neighbour(cell, direction);
    if (next instanceof MarkdownCell) this.select(next);
    else next?.edit(direction < 0 ? next.source.length : 0);
  }

  readonly goTo = ({ executionCount, line }: CellLine): void => {
    const cell = this.queue.history.get(executionCount);
    if (!cell?.element.isConnected) return;
    const { doc } = cell.showSource().state;
    cell.edit(doc.line(Math.min(Math.max(line, 1), doc.lines)).to);
  };

  goToFailure(): void {
    const cell = this.unseenFailure;
    this.forgetFailure();
    if (!cell) return;
    this.select(cell);
    cell.element.scrollIntoView({ block: "end" });
  }

  unfoldAround(cell: CellView): void {
    this.sections.unfoldAround(cell);
    this.groups.layOutAround(cell);
  }

  private neighbour(cell: CellView, direction: -1 | 1): CellView | undefined {
    let index = this.cells.indexOf(cell) + direction;
    while (this.cells[index]?.element.hidden) index += direction;
    return this.cells[index];
  }

  private emit(...names: NotebookEvent[]): void {
    for (const name of names) this.events.dispatchEvent(new Event(name));
  }

  private showChanged(cell: CellView | undefined): void {
    if (cell?.element.isConnected) this.select(cell);
  }

  private edit(splice: Splice): Change {
    const { index, removed, inserted } = splice;
    this.apply(splice);
    const first = inserted[0] ?? this.cells[Math.min(index, this.cells.length - 1)];
    if (inserted.length) this.sections.unfoldAround(first);
    else this.sections.draw();
    const anchor = first.element.hidden ? (this.neighbour(first, -1) ?? first) : first;
    this.select(inserted.findLast((cell) => !cell.element.hidden) ?? anchor, anchor);
    this.emit("change", "source", "outline");
    return {
      made: removed.length ? inserted.filter((cell) => !removed.includes(cell)) : [],
      revert: () => this.edit({ index, removed: inserted, inserted: removed }),
    };
  }

  private apply({ index, removed, inserted }: Splice): void {
    const staying = new Set(inserted);
    const leaving = removed.filter((cell) => !staying.has(cell));
    for (const cell of leaving) {
      this.groups.remove(cell);
      cell.conceal();
    }
    const after = this.cells.slice(index + removed.length);
    this.cells = [...this.cells.slice(0, index), ...inserted, ...after];
    this.groups.insert(inserted, after[0]);
    this.queue.cancel(this.codeCells(leaving));
    if (!this.unseenFailure?.element.isConnected) this.forgetFailure();
  }

  private mark(active: CellView, anchor: CellView): void {
    const previous = this.selected;
    [this.active, this.anchor] = [active, anchor];
    const ends = [this.cells.indexOf(active), this.cells.indexOf(anchor)];
    this.selected = this.cells.slice(Math.min(...ends), Math.max(...ends) + 1);
    for (const { element } of previous) {
      element.classList.remove("selected", "active");
      element.tabIndex = -1;
    }
    for (const { element } of this.selected) element.classList.add("selected");
    active.element.classList.add("active");
    active.element.tabIndex = 0;
    this.element.classList.toggle("selects-many", this.selected.length > 1);
    this.groups.closeFarEditors();
    this.emit("select");
  }

  private selectByMouse(event: MouseEvent): void {
    const cell = this.cellAt(event.target);
    if (!cell || (event.target as Element).closest(".cell-tools")) return;
    if (event.shiftKey && cell !== this.active) {
      event.preventDefault();
      this.select(cell, this.anchor);
    } else if (event.button === 0 || !this.selected.includes(cell)) {
      this.mark(cell, cell);
    }
  }

  /** Of a cell that is taller than the screen, the start matters most. */
  private scrollTo({ element }: CellView): void {
    const { top, height } = element.getBoundingClientRect();
    const isTall = height > innerHeight * 0.7;
    if (!isTall) element.scrollIntoView({ block: "nearest" });
    else if (top < 0 || top > innerHeight * 0.7) element.scrollIntoView({ block: "start" });
  }

  private takeReply(cell: CodeCell, reply: ExecuteReply): void {
    const index = this.cells.indexOf(cell);
    for (const payload of reply.payload ?? []) {
      if (payload.source === "page") {
        this.onHelp(String(payload.data["text/plain"] ?? ""));
      } else if (index >= 0 && payload.replace) {
        const all = { from: 0, to: cell.source.length, insert: payload.text };
        this.history.asOneStep(() => cell.replace([all]));
      } else if (index >= 0) {
        // Whoever is typing meanwhile must not find themselves in command mode.
        const { active, cursor } = this;
        this.splice(index + 1, 0, [this.createCell(newCell("code", payload.text))]);
        if (cursor !== null) active.edit();
      }
    }
    if (index >= 0 && reply.status === "error" && reply.ename !== "KeyboardInterrupt") {
      void this.pointToFailure(cell, reply);
    }
  }

  /** An error off screen would end a run with no sign of why. It is the end of its cell. */
  private async pointToFailure(cell: CodeCell, { ename }: ExecuteReply): Promise<void> {
    if (!document.hidden) await cell.reveal();
    const error = [...cell.element.querySelectorAll(".output[data-type=error]")].at(-1);
    const { top, bottom } = error?.getBoundingClientRect() ?? new DOMRect();
    const screen = this.scroller.getBoundingClientRect();
    if (cell.state !== "failed" || (top < screen.bottom - 20 && bottom > screen.top + 20)) return;
    this.unseenFailure = cell;
    this.emit("queue");
    showNotice("cell-failed", {
      kind: "error",
      title: `Cell ${this.cells.indexOf(cell) + 1} raised ${ename}.`,
      actions: { "Go to the cell": () => this.goToFailure() },
      onDismiss: () => this.forgetFailure(),
    });
  }

  private forgetFailure(): void {
    if (!this.unseenFailure) return;
    this.unseenFailure = null;
    hideNotice("cell-failed");
    this.emit("queue");
  }
}
