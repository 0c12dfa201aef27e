// Folds the cells under a heading. The fold is stored as JupyterLab stores it.
import { ChevronDown } from "lucide";
import { iconButton, oncePerFrame } from "../ui/dom";
import { count } from "../ui/format";
import type { CellView } from "./cell";
import { MarkdownCell } from "./markdown-cell";
import type { NotebookView } from "./notebook";

export const FOLD_KEY = "jp-MarkdownHeadingCollapsed";

/** Infinity for a cell with no heading. */
function levelOf(cell: CellView): number {
  return Math.min(...(cell instanceof MarkdownCell ? cell.headings : []).map(({ level }) => level));
}

function isFolded(cell: CellView): boolean {
  return cell.data.metadata[FOLD_KEY] === true && Number.isFinite(levelOf(cell));
}

export class Sections {
  private heads: CellView[] = [];
  private hidden = new Set<CellView>();
  private shown = new Set<CellView>();

  constructor(private readonly notebook: NotebookView) {
    notebook.on(
      "outline",
      oncePerFrame(() => this.draw()),
    );
    const control = iconButton(ChevronDown, "Fold or unfold the section", () => {
      const head = notebook.cellAt(control);
      if (head) this.setFolded(head, !isFolded(head));
    });
    control.classList.add("fold-button");
    // The keyboard has the left and right arrows for this.
    control.tabIndex = -1;
    notebook.element.addEventListener("pointerover", ({ target }) => {
      const cell = notebook.cellAt(target);
      if (!cell || !Number.isFinite(levelOf(cell))) return;
      if (control.parentNode !== cell.element) cell.element.append(control);
    });
  }

  /** The cells that this cell's fold hides. */
  foldedUnder(head: CellView): CellView[] {
    if (!isFolded(head)) return [];
    const later = this.notebook.cells.slice(this.notebook.cells.indexOf(head) + 1);
    const end = later.findIndex((cell) => levelOf(cell) <= levelOf(head));
    return end < 0 ? later : later.slice(0, end);
  }

  /** The index after a cell and all that its fold hides. */
  endOf(cell: CellView): number {
    return this.notebook.cells.indexOf(cell) + 1 + this.foldedUnder(cell).length;
  }

  /**
   * Where the cells from `start` to `end` go when they move one place. They pass a folded section
   * whole. If they are one themselves, they pass any section whole, so that each keeps its cells.
   */
  placeBeyond(start: number, end: number, direction: -1 | 1): number {
    const { cells } = this.notebook;
    const level = isFolded(cells[start]) ? levelOf(cells[start]) : Number.POSITIVE_INFINITY;
    const isShown = (cell: CellView) => !this.hidden.has(cell);
    const isBorder = (cell: CellView) => isShown(cell) && levelOf(cell) <= level;
    if (direction < 0) {
      const above = cells.slice(0, start);
      return above.findLastIndex(above.some(isBorder) ? isBorder : isShown);
    }
    const next = cells.findIndex((cell, index) => index > end && isBorder(cell));
    return next < 0 ? cells.length : next;
  }

  setFolded(head: CellView, folded: boolean): void {
    if (!Number.isFinite(levelOf(head)) || folded === isFolded(head)) return;
    head.setMetadata(FOLD_KEY, folded || undefined);
    this.shown.clear();
    this.draw();
  }

  unfoldAround(cell: CellView): void {
    this.shown.add(cell);
    this.draw();
  }

  /** A fold opens rather than swallow a cell that was on show, as after a move or a deletion. */
  draw(): void {
    for (const head of this.notebook.cells.filter(isFolded)) {
      const swallows = this.foldedUnder(head).some((cell) => this.shown.has(cell));
      if (swallows) head.setMetadata(FOLD_KEY, undefined);
    }
    for (const head of this.heads) delete head.element.dataset.folded;
    for (const cell of this.hidden) cell.element.hidden = false;
    this.heads = this.notebook.cells.filter(isFolded);
    this.hidden = new Set(this.heads.flatMap((head) => this.foldedUnder(head)));
    for (const cell of this.hidden) cell.element.hidden = true;
    this.shown = new Set(this.notebook.cells.filter((cell) => !this.hidden.has(cell)));
    for (const head of this.heads) {
      head.element.dataset.folded = `${count(this.foldedUnder(head).length, "cell")} folded`;
    }
  }
}
