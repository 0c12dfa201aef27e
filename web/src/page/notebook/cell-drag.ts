// Reorders cells by dragging a handle.
import { GripVertical } from "lucide";
import { element, icon } from "../ui/dom";
import type { CellActions } from "./actions";
import type { NotebookView } from "./notebook";

export function dragHandle(notebook: NotebookView, actions: CellActions): HTMLElement {
  const attributes = { class: "icon-button drag-handle", draggable: "true", title: "Drag to move" };
  const handle = element("span", attributes, icon(GripVertical));
  let isDragging = false;
  let destination: { element: HTMLElement; index: number } | null = null;

  handle.addEventListener("dragstart", ({ dataTransfer }) => {
    isDragging = true;
    dataTransfer?.setData("application/x-tablab-drag", "");
    dataTransfer?.setDragImage(notebook.active.element, notebook.active.element.offsetWidth, 0);
  });
  handle.addEventListener("dragend", () => {
    destination?.element.removeAttribute("data-drop");
    [isDragging, destination] = [false, null];
  });
  notebook.element.addEventListener("dragover", (event) => {
    const cell = notebook.cellAt(event.target);
    if (!isDragging || !cell) return;
    event.preventDefault();
    const { top, height } = cell.element.getBoundingClientRect();
    const isBelow = event.clientY > top + height / 2;
    destination?.element.removeAttribute("data-drop");
    const index = isBelow ? notebook.sections.endOf(cell) : notebook.cells.indexOf(cell);
    destination = { element: cell.element, index };
    cell.element.dataset.drop = isBelow ? "below" : "above";
  });
  notebook.element.addEventListener("drop", (event) => {
    if (!destination) return;
    event.preventDefault();
    actions.moveTo(destination.index);
  });
  return handle;
}
