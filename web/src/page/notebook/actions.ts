// What the user can do to the selected cells. A folded heading stands for its whole section.
import type { Cell } from "../../storage";
import type { CellView } from "./cell";
import { type CellType, converted, freshId, merged, newCell, splitAt } from "./cell-data";
import type { Change } from "./history";
import type { NotebookView } from "./notebook";
import { FOLD_KEY } from "./sections";

const CLIPBOARD_TYPE = "application/x-tablab-cells";

export class CellActions {
  private clipboard: Cell[] = [];
  private readonly deleted: { cells: CellView[]; next?: CellView }[] = [];

  constructor(private readonly notebook: NotebookView) {}

  /** The index of the first selected cell. */
  get start(): number {
    return this.notebook.cells.indexOf(this.notebook.selected[0]);
  }

  /** The index after the last selected cell. */
  get end(): number {
    const { selected, sections } = this.notebook;
    return Math.max(...selected.map((cell) => sections.endOf(cell)));
  }

  get cells(): CellView[] {
    return this.notebook.cells.slice(this.start, this.end);
  }

  insert(index: number, type: CellType = "code"): CellView {
    return this.replace(index, 0, [newCell(type)])[0];
  }

  delete(): void {
    this.deleted.push({ cells: this.cells, next: this.notebook.cells.at(this.end) });
    this.replace(this.start, this.end - this.start, []);
  }

  /** Brings back the cells that were deleted last, and leaves all later work as it is. */
  restoreDeleted(): void {
    const { notebook } = this;
    const isGone = (cell: CellView) => !notebook.cells.some(({ data }) => data.id === cell.data.id);
    const latest = this.deleted.findLast(({ cells }) => cells.every(isGone));
    if (!latest) return;
    const place = latest.next ? notebook.cells.indexOf(latest.next) : notebook.cells.length;
    notebook.splice(place < 0 ? this.end : place, 0, latest.cells);
  }

  move(direction: -1 | 1): void {
    this.moveTo(this.notebook.sections.placeBeyond(this.start, this.end, direction));
  }

  /** Puts the selection before the cell that is now at `index`. */
  moveTo(index: number): void {
    const { notebook, start, end } = this;
    const { cells, selected, active } = notebook;
    if (index < 0 || index > cells.length || (index >= start && index <= end)) return;
    const reordered =
      index < start
        ? [...this.cells, ...cells.slice(index, start)]
        : [...cells.slice(end, index), ...this.cells];
    notebook.splice(Math.min(index, start), reordered.length, reordered);
    notebook.select(active, active === selected[0] ? selected.at(-1) : selected[0]);
  }

  copy(): void {
    this.clipboard = this.cells.map((cell) => structuredClone(cell.toJSON()));
  }

  cut(): void {
    this.copy();
    this.delete();
  }

  paste(index: number, cells = this.clipboard): void {
    const copies = cells.map((cell) => ({ ...structuredClone(cell), id: freshId() }));
    if (copies.length) this.replace(index, 0, copies);
  }

  duplicate(): void {
    const cells = this.cells.map((cell) => cell.toJSON());
    this.paste(this.end, cells);
  }

  /** The system's clipboard carries cells between tabs, and their text to other programs. */
  useSystemClipboard(event: ClipboardEvent): void {
    const transfer = event.clipboardData;
    if (!transfer) return;
    event.preventDefault();
    if (event.type === "paste") {
      const [cells, text] = [transfer.getData(CLIPBOARD_TYPE), transfer.getData("text/plain")];
      if (cells || text) this.paste(this.end, cells ? JSON.parse(cells) : [newCell("code", text)]);
      return;
    }
    this.copy();
    transfer.setData(CLIPBOARD_TYPE, JSON.stringify(this.clipboard));
    transfer.setData("text/plain", this.clipboard.map((cell) => cell.source).join("\n\n"));
    if (event.type === "cut") this.delete();
  }

  split(): void {
    const { active, activeIndex } = this.notebook;
    const position = active.showSource().state.selection.main.head;
    const halves = splitAt({ ...active.data, source: active.source }, position);
    this.replace(activeIndex, 1, halves)[1].edit(0);
  }

  /** One selected cell is merged with the next. */
  merge(): void {
    const { notebook, start, end } = this;
    const next = notebook.cells[end];
    const last = next && end === start + 1 ? notebook.sections.endOf(next) : end;
    const cells = notebook.cells.slice(start, last);
    if (cells.length < 2) return;
    const whole = merged(cells.map(({ data }) => data));
    delete whole.metadata[FOLD_KEY];
    this.replace(start, cells.length, [whole]);
  }

  /** The cells inside a fold keep their types. */
  changeType(type: CellType): void {
    const { notebook } = this;
    const { selected } = notebook;
    const stays = (cell: CellView) => cell.type === type || cell.element.hidden;
    if (selected.every(stays)) return;
    const cells = selected.map((cell) =>
      stays(cell) ? cell : notebook.createCell(converted(cell.data, type)),
    );
    notebook.splice(this.start, selected.length, cells);
  }

  makeHeading(level: number): void {
    const { notebook, start } = this;
    const places = notebook.selected.flatMap((cell, at) => (cell.element.hidden ? [] : start + at));
    notebook.history.asOneStep(() => {
      this.changeType("markdown");
      for (const cell of places.map((place) => notebook.cells[place])) {
        const marks = /^#*[ \t]*/.exec(cell.source)?.[0] ?? "";
        cell.replace([{ from: 0, to: marks.length, insert: `${"#".repeat(level)} ` }]);
      }
    });
  }

  toggleTag(tag: string): void {
    const { active, history } = this.notebook;
    const setTags = (tags: string[]): Change => {
      const before = active.tags;
      active.setMetadata("tags", tags.length ? tags : undefined);
      return { revert: () => setTags(before) };
    };
    const others = active.tags.filter((name) => name !== tag);
    history.record(setTags(others.length < active.tags.length ? others : [...others, tag]));
  }

  clearOutputs(cells: CellView[]): void {
    const { history } = this.notebook;
    history.asOneStep(() => {
      for (const cell of this.notebook.codeCells(cells)) {
        if (cell.outputs.stored.length || cell.data.execution_count)
          history.record(cell.discardResults());
        else cell.clearResults();
      }
    });
  }

  /** Gives the index after the last cell that runs. */
  run(): number {
    const { cells, end } = this;
    this.notebook.runCells(cells);
    return end;
  }

  /** Runs the selected text, or else the cursor's line. */
  runSelection(): void {
    const { active, queue } = this.notebook;
    const { state } = active.showSource();
    const range = state.selection.main;
    const { from, to } = range.empty ? state.doc.lineAt(range.head) : range;
    const line = state.doc.lineAt(from);
    // IPython takes away a common indent, but only if the first line has it too.
    const start = state.sliceDoc(line.from, from).trim() ? from : line.from;
    const part = state.sliceDoc(start, to);
    if (part.trim()) queue.add(this.notebook.codeCells([active]), part);
  }

  runAndAdvance(): void {
    const end = this.run();
    const next = this.notebook.cells[end];
    if (next) this.notebook.select(next);
    else this.insert(end).edit();
  }

  runAndInsert(): void {
    this.insert(this.run()).edit();
  }

  private replace(index: number, count: number, cells: Cell[]): CellView[] {
    const views = cells.map((cell) => this.notebook.createCell(cell));
    this.notebook.splice(index, count, views);
    return views;
  }
}
