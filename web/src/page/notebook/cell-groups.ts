// Places cells in the document in groups, so that a frame costs the same in a notebook of any length.
// The browser skips a group that is far from the screen, and its cells give up their editors.
import { box } from "../ui/dom";
import type { CellView } from "./cell";

const GROUP_SIZE = 20;
const MARGIN = "800px";

export class CellGroups {
  readonly element = box("cells");
  private readonly viewOf = new WeakMap<Element, CellView>();
  private readonly groupWatcher: IntersectionObserver;
  /** It watches only the cells of near groups: every target costs time in every frame. */
  private readonly cellWatcher: IntersectionObserver;

  constructor(scroller: HTMLElement) {
    const watch = (react: (target: Element, isNear: boolean) => void) =>
      new IntersectionObserver(
        (entries) => {
          for (const { target, isIntersecting } of entries) {
            if (target.isConnected) react(target, isIntersecting);
          }
        },
        { root: scroller, rootMargin: MARGIN },
      );
    this.groupWatcher = watch((group, isNear) => this.setNear(group, isNear));
    this.cellWatcher = watch((cell, isNear) => isNear && this.viewOf.get(cell)?.reveal());
  }

  cellAt(target: EventTarget | null): CellView | undefined {
    const node = target instanceof Element && target.closest(".cell-group > .cell");
    return node ? this.viewOf.get(node) : undefined;
  }

  /** No other cell changes its group, since a move would reload its frames. */
  insert(cells: CellView[], next: CellView | undefined): void {
    const touched = new Set<Element | null>();
    for (const cell of cells) {
      touched.add(cell.element.parentElement);
      this.viewOf.set(cell.element, cell);
      this.cellWatcher.unobserve(cell.element);
      if (next) next.element.before(cell.element);
      else this.groupWithRoom().append(cell.element);
      touched.add(cell.element.parentElement);
    }
    for (const group of touched) this.review(group);
  }

  remove(cell: CellView): void {
    const group = cell.element.parentElement;
    this.cellWatcher.unobserve(cell.element);
    cell.element.remove();
    this.review(group);
  }

  /** A far group has only a guessed height, which would move the cell after a jump to it. */
  layOutAround(cell: CellView): void {
    const group = cell.element.parentElement;
    for (const near of [group?.previousElementSibling, group, group?.nextElementSibling]) {
      if (!near?.matches(".far")) continue;
      near.classList.remove("far");
      this.review(near);
    }
  }

  /** Far cells get editors too, as from "replace all". */
  closeFarEditors(): void {
    for (const group of this.element.querySelectorAll(":scope > .far")) this.setNear(group, false);
  }

  private groupWithRoom(): Element {
    const last = this.element.lastElementChild;
    if (last && last.childElementCount < GROUP_SIZE) return last;
    return this.element.appendChild(box(last ? "cell-group far" : "cell-group"));
  }

  /** A target that is observed anew is reported anew. */
  private review(group: Element | null): void {
    if (!group) return;
    this.groupWatcher.unobserve(group);
    if (group.firstChild) this.groupWatcher.observe(group);
    else group.remove();
  }

  private setNear(group: Element, isNear: boolean): void {
    group.classList.toggle("far", !isNear);
    for (const node of group.children) {
      if (isNear) this.cellWatcher.observe(node);
      else this.cellWatcher.unobserve(node);
      if (!isNear && !node.matches(".active")) this.viewOf.get(node)?.closeEditor();
    }
  }
}
