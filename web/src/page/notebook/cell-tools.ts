// The mouse's way to change cells: one of each control, which follows the user around.
import { ArrowDown, ArrowUp, Check, Ellipsis, Pencil, Plus, Trash2 } from "lucide";
import { box, button, firstClick, iconButton } from "../ui/dom";
import { attachMenu, type MenuItems, openContextMenu } from "../ui/menu";
import type { CellActions } from "./actions";
import { dragHandle } from "./cell-drag";
import { CodeCell } from "./code-cell";
import type { NotebookView } from "./notebook";

const KEEP_THE_KEYS = "dialog, .menu, .panel, .find-bar, .cell-form, .output";

export function insertButtons(
  actions: CellActions,
  index: () => number,
  style: "" | "quiet" = "",
): HTMLButtonElement[] {
  return [
    button("Code", () => actions.insert(index(), "code").edit(), style, Plus),
    button("Text", () => actions.insert(index(), "markdown").edit(), style, Plus),
  ];
}

export function attachCellTools(
  notebook: NotebookView,
  actions: CellActions,
  menus: Record<"cell" | "output", () => MenuItems>,
): void {
  const more = iconButton(Ellipsis, "More cell actions", () => {});
  attachMenu(more, menus.cell);
  // Text, pictures and links keep the browser's own menu.
  const isInMargin = ({ target }: Event) =>
    (target as Element).matches(".cell, .cell-gutter, .cell-gutter *");
  notebook.element.addEventListener("contextmenu", (event) => {
    if (isInMargin(event)) openContextMenu(event, more, menus.cell());
  });
  // The browser would put the cursor in the nearest editor.
  notebook.element.addEventListener("mousedown", (event) => {
    if (!isInMargin(event)) return;
    event.preventDefault();
    const { element } = notebook.active;
    const isRunButton = event.button === 0 && (event.target as Element).closest("button");
    if (!isRunButton || !element.contains(document.activeElement))
      element.focus({ preventScroll: true });
  });
  // A clicked button would keep the keys, and Space or Enter would press it again.
  const returnKeys = ({ detail }: MouseEvent) => {
    const holder = document.activeElement;
    if (detail && holder?.matches("button") && !holder.closest(KEEP_THE_KEYS))
      notebook.active.element.focus({ preventScroll: true });
  };
  addEventListener("click", returnKeys, { capture: true });
  const edit = iconButton(Pencil, "Edit the text", () => notebook.active.edit());
  const finish = iconButton(Check, "Finish editing", () => notebook.run(notebook.active));
  edit.classList.add("when-reading");
  finish.classList.add("when-writing");
  const tools = box(
    "cell-tools",
    dragHandle(notebook, actions),
    edit,
    finish,
    iconButton(ArrowUp, "Move up", () => actions.move(-1)),
    iconButton(ArrowDown, "Move down", () => actions.move(1)),
    iconButton(
      Trash2,
      "Delete cell",
      firstClick(() => actions.delete()),
    ),
    more,
  );
  notebook.on("select", () => {
    if (tools.parentNode !== notebook.active.element) notebook.active.element.append(tools);
  });

  const above = () => notebook.cells.findIndex(({ element }) => element === inserter.parentNode);
  const buttons = insertButtons(actions, above);
  // The keyboard has A and B for this.
  for (const control of buttons) control.tabIndex = -1;
  const inserter = box("cell-inserter", ...buttons);
  const outputTools = iconButton(Ellipsis, "Output actions", () => {});
  outputTools.classList.add("output-tools");
  attachMenu(outputTools, menus.output);
  notebook.element.addEventListener("pointerover", ({ target }) => {
    const cell = notebook.cellAt(target);
    if (!cell || inserter.parentNode === cell.element) return;
    cell.element.append(inserter);
    if (cell instanceof CodeCell) cell.outputs.element.prepend(outputTools);
  });
}
