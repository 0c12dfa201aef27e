// Shows how an earlier version differs from the notebook, and brings back a cell of it or all.
import { RotateCcw } from "lucide";
import type { Cell, Notebook } from "../../storage";
import { freshId } from "../notebook/cell-data";
import type { NotebookView } from "../notebook/notebook";
import { openDialog } from "../ui/dialog";
import { box, button, element, fill, label } from "../ui/dom";
import { count, messageOf } from "../ui/format";
import { type CellPair, compareCells, compareLines, type Line } from "./cell-diff";

export interface VersionActions {
  /** Keeps the present text, which is about to be replaced. */
  keepPresent(): Promise<void>;
  openCopy(): Promise<void>;
}

const LINES_AROUND = 3;
const MOST_LINES = 400;
const LONGEST_LINE = 2000;
const MOST_CELLS = 300;
const TYPE_NAMES: Record<string, string> = { code: "Code", markdown: "Text" };

const typeOf = (cell?: Cell) => cell && (TYPE_NAMES[cell.cell_type] ?? cell.cell_type);
const gap = (text: string) => box("diff-gap", text);

function drawLines(lines: Line[]): HTMLElement {
  const isNearChange = (index: number) =>
    lines
      .slice(Math.max(0, index - LINES_AROUND), index + LINES_AROUND + 1)
      .some(({ kind }) => kind !== "same");
  const isShown = (index: number) => index <= LINES_AROUND || isNearChange(index);
  const rows = lines.flatMap((line, index): (Line | "gap")[] => {
    if (isShown(index)) return [line];
    return isShown(index - 1) ? ["gap"] : [];
  });
  const drawn = rows.slice(0, MOST_LINES).map((row) => {
    if (row === "gap") return gap("⋯");
    const tag = ({ same: "div", removed: "del", added: "ins" } as const)[row.kind];
    const text = row.text.length > LONGEST_LINE ? `${row.text.slice(0, LONGEST_LINE)}…` : row.text;
    return element(tag, { class: "diff-line" }, text);
  });
  const more = rows.length - MOST_LINES;
  return box("diff-lines", ...drawn, more > 0 && gap(count(more, "more line")));
}

export function showVersion(
  title: string,
  version: Notebook,
  notebook: NotebookView,
  actions: VersionActions,
): void {
  const list = element("div", { class: "diff", tabindex: 0 });
  const problem = element("p", { role: "alert" });
  const compare = () =>
    compareCells(
      version.cells,
      notebook.cells.map((cell) => cell.toJSON()),
    );
  const trying = (action: () => Promise<void>) => () =>
    action().catch((error) => problem.replaceChildren(messageOf(error)));
  const hasLostOutputs = ({ earlier, now }: CellPair) =>
    Boolean(earlier?.outputs?.length && !now?.outputs?.length);

  /** `taken` are the ids of the cells that stay. */
  function revive(cell: Cell, taken: Set<string>) {
    const id = taken.has(cell.id) ? freshId() : cell.id;
    return notebook.createCell({ ...structuredClone(cell), id });
  }

  async function restoreCell(cell: Cell): Promise<void> {
    await actions.keepPresent();
    // A second click, or a running cell, may have changed the notebook meanwhile.
    const pair = compare().find(({ earlier }) => earlier === cell);
    if (!pair || pair.isSame) return;
    const others = notebook.cells.filter((_, index) => !pair.now || index !== pair.index);
    const taken = new Set(others.map(({ data }) => data.id));
    notebook.splice(pair.index, pair.now ? 1 : 0, [revive(cell, taken)]);
    draw();
    list.focus();
  }

  async function restoreAll(): Promise<void> {
    await actions.keepPresent();
    const pairs = compare();
    const stays = (pair: CellPair) => pair.isSame && !hasLostOutputs(pair);
    const taken = new Set(pairs.filter(stays).map(({ now }) => now?.id ?? ""));
    const cells = pairs.flatMap((pair) => {
      if (!pair.earlier) return [];
      return stays(pair) ? notebook.cells[pair.index] : revive(pair.earlier, taken);
    });
    dialog.close();
    notebook.splice(0, notebook.cells.length, cells);
    notebook.select(notebook.cells[0]);
  }

  function drawPair({ earlier, now, index }: CellPair): HTMLElement {
    const name = now ? `${earlier ? "Cell" : "New cell"} ${index + 1}` : "Deleted cell";
    const types = [...new Set([typeOf(earlier), typeOf(now)])].filter(Boolean).join(" → ");
    const restore = earlier && trying(() => restoreCell(earlier));
    const head = box(
      "diff-head",
      element("strong", {}, name),
      label("muted", types),
      restore && button("Restore this cell", restore, "quiet", RotateCcw),
    );
    return box(
      "diff-cell",
      head,
      drawLines(compareLines(earlier?.source ?? "", now?.source ?? "")),
    );
  }

  function draw(): void {
    const pairs = compare();
    const differing = pairs.filter(({ isSame }) => !isSame);
    const parts = differing.slice(0, MOST_CELLS).map(drawPair);
    const more = differing.length - parts.length;
    const same = pairs.length - differing.length;
    const canRestore = differing.length > 0 || pairs.some(hasLostOutputs);
    fill(
      list,
      ...parts,
      more > 0 && gap(count(more, "more difference")),
      differing.length === 0
        ? gap("This version has the same text as the notebook.")
        : same > 0 && gap(count(same, "other cell is the same", "other cells are the same")),
    );
    whole.disabled = !canRestore;
  }

  const whole = button("Restore this version", trying(restoreAll), "primary");
  const legend = element(
    "p",
    { class: "diff-legend" },
    element("del", {}, "only in this version"),
    element("ins", {}, "only in the notebook now"),
  );
  const foot = box(
    "dialog-actions",
    problem,
    button("Open as a copy", trying(actions.openCopy)),
    button("Close", () => dialog.close()),
    whole,
  );
  draw();
  const dialog = openDialog("wide", title, legend, list, foot);
  list.focus();
}
