// The mouse's way to change cells: one toolbar and one insert bar, which follow the user around.
import { ArrowDown, ArrowUp, Check, Ellipsis, Pencil, Plus, Trash2 } from "lucide";
import { box, button, iconButton } from "../ui/dom";
import { attachMenu, type MenuItems } from "../ui/menu";
import type { CellActions } from "./actions";
import { dragHandle } from "./cell-drag";
import type { NotebookView } from "./notebook";

export function insertButtons(actions: CellActions, index: () => number): HTMLButtonElement[] {
  return [
    button("Code", () => actions.insert(index(), "code").edit(), "", Plus),
    button("Text", () => actions.insert(index(), "markdown").edit(), "", Plus),
  ];
}

export function attachCellTools(
  notebook: NotebookView,
  actions: CellActions,
  menu: () => MenuItems,
): void {
  const more = iconButton(Ellipsis, "More cell actions", () => {});
  attachMenu(more, menu);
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
    iconButton(Trash2, "Delete cell", () => actions.delete()),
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
  notebook.element.addEventListener("pointerover", ({ target }) => {
    const cell = notebook.cellAt(target)?.element;
    if (cell && inserter.parentNode !== cell) cell.append(inserter);
  });
}
