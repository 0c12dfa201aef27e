// How an earlier list of cells differs from the present one.
import { diffArrays } from "diff";
import type { Cell } from "../../storage";

/** A cell that was deleted since has no `now`, and one that was added has no `earlier`. */
export interface CellPair {
  earlier?: Cell;
  now?: Cell;
  isSame: boolean;
  /** The place of `now` in the present list, or that of the cell which follows. */
  index: number;
}

export interface Line {
  text: string;
  kind: "same" | "removed" | "added";
}

interface Run<T> {
  earlier: T[];
  now: T[];
  isSame: boolean;
}

/** Past this, two lists count as having nothing in common. */
const PATIENCE_MS = 500;
const FARTHEST_MATCH = 50;

/** Runs of equal items, and between them what only one side has. */
function runs<T>(earlier: T[], now: T[], key: (item: T) => string): Run<T>[] {
  const parts = diffArrays(earlier.map(key), now.map(key), { timeout: PATIENCE_MS });
  if (!parts) return [{ earlier, now, isSame: false }];
  const found: Run<T>[] = [];
  let [passedEarlier, passedNow] = [0, 0];
  for (const { added, removed, count } of parts) {
    const isSame = !added && !removed;
    if (found.at(-1)?.isSame !== isSame) found.push({ earlier: [], now: [], isSame });
    const run = found[found.length - 1];
    if (!added) run.earlier = earlier.slice(passedEarlier, passedEarlier + count);
    if (!removed) run.now = now.slice(passedNow, passedNow + count);
    passedEarlier += added ? 0 : count;
    passedNow += removed ? 0 : count;
  }
  return found;
}

const linesOf = (text: string) => (text ? text.split(/\r\n?|\n/) : []);

export function compareLines(earlier: string, now: string): Line[] {
  const as = (kind: Line["kind"]) => (text: string) => ({ text, kind });
  return runs(linesOf(earlier), linesOf(now), String).flatMap((run) =>
    run.isSame
      ? run.now.map(as("same"))
      : [...run.earlier.map(as("removed")), ...run.now.map(as("added"))],
  );
}

/** Ids cannot always tell, since scripts and older notebooks store none. */
function areRelated(earlier: Cell, now: Cell): boolean {
  const isMadeUp = /^cell-\d+$/.test(earlier.id);
  if (earlier.id === now.id && !isMadeUp) return true;
  const [old, lines] = [new Set(linesOf(earlier.source)), linesOf(now.source)];
  const shared = lines.filter((line) => line.trim() && old.has(line));
  return shared.length * 2 >= Math.max(old.size, lines.length, 1);
}

/** Pairs the cells of a run that differs, where one is an edit of the other. */
function pairEdits(earlier: Cell[], now: Cell[]): [Cell?, Cell?][] {
  if (earlier.length === 1 && now.length === 1) return [[earlier[0], now[0]]];
  const pairs: [Cell?, Cell?][] = [];
  const added = (cells: Cell[]) => cells.map((cell): [Cell?, Cell?] => [undefined, cell]);
  let rest = now;
  for (const cell of earlier) {
    const found = rest.slice(0, FARTHEST_MATCH).findIndex((other) => areRelated(cell, other));
    pairs.push(...added(rest.slice(0, Math.max(found, 0))), [cell, rest[found]]);
    rest = rest.slice(found + 1);
  }
  return [...pairs, ...added(rest)];
}

export function compareCells(earlier: Cell[], now: Cell[]): CellPair[] {
  const key = ({ cell_type, source }: Cell) => `${cell_type}\n${source}`;
  const pairs: CellPair[] = [];
  let index = 0;
  for (const { isSame, ...run } of runs(earlier, now, key)) {
    const matched = isSame
      ? run.now.map((cell, place) => [run.earlier[place], cell])
      : pairEdits(run.earlier, run.now);
    for (const [old, cell] of matched) {
      pairs.push({ earlier: old, now: cell, isSame, index });
      if (cell) index++;
    }
  }
  return pairs;
}
