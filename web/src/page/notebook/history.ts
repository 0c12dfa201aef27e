// The notebook's one undo history: typing, replacements and changes to the list of cells, in order.
import type { CellView } from "./cell";

export interface Change {
  /** The cell whose text changed, if that is all that happened. */
  textOf?: CellView;
  /** The cells that took the place of others, as in a split. */
  made?: CellView[];
  /** Takes the change back, and gives the change that would bring it again. */
  revert(): Change;
  /** Gives one change for this one and the next, if the user would see them as one. */
  join?(next: Change): Change | null;
}

/** What one undo in command mode takes back: a command, or all of one visit to an editor. */
type Step = Change[];

export class History {
  private readonly done: Step[] = [];
  private readonly undone: Step[] = [];
  /** The step that the next change may join. */
  private open: Step | null = null;
  private isGrouping = false;

  record(change: Change): void {
    this.undone.length = 0;
    const continues = change.textOf && change.textOf === this.open?.at(-1)?.textOf;
    if (!this.open || !(continues || this.isGrouping)) {
      this.open = [];
      this.done.push(this.open);
    }
    const joined = this.open.at(-1)?.join?.(change);
    if (joined) this.open.pop();
    this.open.push(joined ?? change);
  }

  /** All that `act` changes is undone together. */
  asOneStep(act: () => void): void {
    this.endStep();
    this.isGrouping = true;
    try {
      act();
    } finally {
      this.isGrouping = false;
      this.endStep();
    }
  }

  endStep(): void {
    if (!this.isGrouping) this.open = null;
  }

  clear(): void {
    this.endStep();
    this.done.length = this.undone.length = 0;
  }

  /** Gives the cell whose text is to be shown, if only text changed. */
  go(direction: "undo" | "redo"): CellView | undefined {
    const [from, to] = this.stacks(direction);
    const step = from.pop();
    if (!step) return undefined;
    to.push(step.toReversed().map((change) => change.revert()));
    return step.every((change) => change.textOf) ? step[0].textOf : undefined;
  }

  /**
   * An editor goes through its own cell's changes, a burst of typing at a time. They may be taken
   * out of the middle, since nothing that was done to other cells depends on them.
   */
  goWithin(cell: CellView, direction: "undo" | "redo"): void {
    const [from, to] = this.stacks(direction);
    const isOwn = (change: Change) => change.textOf === cell;
    const latest = from.at(-1) ?? [];
    const isInvolved = latest.some((change) => isOwn(change) || change.made?.includes(cell));
    if (isInvolved && !latest.every(isOwn)) return void this.go(direction);
    const index = from.findLastIndex((step) => step.some(isOwn));
    if (index < 0) return;
    const [change] = from[index].splice(from[index].findLastIndex(isOwn), 1);
    if (from[index].length === 0) from.splice(index, 1);
    to.push([change.revert()]);
  }

  private stacks(direction: "undo" | "redo"): [from: Step[], to: Step[]] {
    this.endStep();
    return direction === "undo" ? [this.done, this.undone] : [this.undone, this.done];
  }
}
