// `%tensorboard`. The page reads the event files itself, so the board moves while a cell trains.
import type { Renderer } from "../page/outputs/renderer";
import { box } from "../page/ui/dom";
import { count, messageOf } from "../page/ui/format";
import { Board } from "./board";
import "./board.css";
import { Runs } from "./runs";

/** From tablab/_kernel/tensorboard.py. */
interface Request {
  logdir: string;
  roots: { name: string; path: string }[];
}

const PAUSE_MS = 1500;
/** Large logs are looked at less often. */
const PAUSE_PER_WORK = 4;
const LONGEST_PAUSE_MS = 15_000;
const STILL_AFTER_MS = 200;

export const render: Renderer = (target, { data, session, callHost, signal, saveAs }) => {
  if (!session) return false;
  const { logdir, roots } = data as Request;
  const runs = new Runs(roots, callHost, signal);
  const note = box("output-note");
  let isStillDue = false;
  const board = new Board(() => {
    if (isStillDue) return;
    isStillDue = true;
    setTimeout(() => {
      isStillDue = false;
      const html = board.still();
      const text = `TensorBoard: ${count(runs.all.length, "run")} in ${logdir}`;
      if (!signal.aborted) saveAs({ ...(html && { "text/html": html }), "text/plain": text });
    }, STILL_AFTER_MS);
  });

  function remarks(): string[] {
    const damaged = runs.all.filter((run) => run.isDamaged).map((run) => run.name);
    return [
      runs.all.length === 0 &&
        `No event files in ${logdir} yet. They will show as they are written.`,
      runs.isCutShort && `${logdir} has too many folders to look in all. Name a narrower one.`,
      damaged.length > 0 && `Damaged, and shown only up to the damage: ${damaged.join(", ")}.`,
    ].filter((remark) => remark !== false);
  }

  async function follow(): Promise<void> {
    for (let isBehind = false; !signal.aborted; ) {
      const started = performance.now();
      try {
        if (((await runs.refresh()) || isBehind) && !signal.aborted) board.show(runs.all);
        isBehind = false;
        note.textContent = remarks().join(" ");
      } catch (error) {
        isBehind = true;
        note.textContent = `${logdir} cannot be read: ${messageOf(error)}`;
      }
      const pause = PAUSE_MS + PAUSE_PER_WORK * (performance.now() - started);
      await new Promise((resolve) => setTimeout(resolve, Math.min(pause, LONGEST_PAUSE_MS)));
    }
  }

  target.append(board.element, note);
  signal.addEventListener("abort", () => board.destroy());
  board.show([]);
  void follow();
  return {};
};
