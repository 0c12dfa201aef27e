// What the user can do to the selected cells.
import type { Cell } from "../../storage";
import type { CellView } from "./cell";
import { type CellType, converted, freshId, merged, newCell, splitAt } from "./cell-data";
import type { NotebookView } from "./notebook";

const CLIPBOARD_TYPE = "application/x-tablab-cells";

export class CellActions {
  private clipboard: Cell[] = [];

  constructor(private readonly notebook: NotebookView) {}

  /** The index of the first selected cell. */
  get start(): number {
    return this.notebook.cells.indexOf(this.notebook.selected[0]);
  }

  /** The index after the last selected cell. */
  get end(): number {
    return this.start + this.notebook.selected.length;
  }

  insert(index: number, type: CellType = "code"): CellView {
    return this.replace(index, 0, [newCell(type)])[0];
  }

  delete(): void {
    this.replace(this.start, this.notebook.selected.length, []);
  }

  move(direction: -1 | 1): void {
    this.moveTo(direction < 0 ? this.start - 1 : this.end + 1);
  }

  /** Puts the selection before the cell that is now at `index`. */
  moveTo(index: number): void {
    const { notebook, start, end } = this;
    const { cells, selected, active } = notebook;
    if (index < 0 || index > cells.length || (index >= start && index <= end)) return;
    const reordered =
      index < start
        ? [...selected, ...cells.slice(index, start)]
        : [...cells.slice(end, index), ...selected];
    notebook.splice(Math.min(index, start), reordered.length, reordered);
    notebook.select(active, active === selected[0] ? selected.at(-1) : selected[0]);
  }

  copy(): void {
    this.clipboard = this.notebook.selected.map((cell) => structuredClone(cell.toJSON()));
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
    const cells = this.notebook.selected.map((cell) => cell.toJSON());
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
    const { start } = this;
    const cells = this.notebook.cells.slice(start, Math.max(this.end, start + 2));
    if (cells.length > 1)
      this.replace(start, cells.length, [merged(cells.map(({ data }) => data))]);
  }

  changeType(type: CellType): void {
    const { notebook } = this;
    const { selected } = notebook;
    if (selected.every((cell) => cell.type === type)) return;
    const cells = selected.map((cell) =>
      cell.type === type ? cell : notebook.createCell(converted(cell.data, type)),
    );
    notebook.splice(this.start, selected.length, cells);
  }

  makeHeading(level: number): void {
    this.changeType("markdown");
    for (const cell of this.notebook.selected) {
      const marks = /^#*[ \t]*/.exec(cell.source)?.[0] ?? "";
      cell.replace([{ from: 0, to: marks.length, insert: `${"#".repeat(level)} ` }]);
    }
  }

  toggleTag(tag: string): void {
    const { active } = this.notebook;
    const others = active.tags.filter((name) => name !== tag);
    const tags = others.length < active.tags.length ? others : [...others, tag];
    active.setMetadata("tags", tags.length ? tags : undefined);
  }

  clearOutputs(cells: CellView[]): void {
    for (const cell of this.notebook.codeCells(cells)) cell.clearResults();
  }

  /** A folded heading runs its whole section. Gives the index after the last cell that runs. */
  run(): number {
    const { notebook } = this;
    const end = this.end + notebook.sections.foldedUnder(notebook.cells[this.end - 1]).length;
    notebook.runCells(notebook.cells.slice(this.start, end));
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
