// Tracebacks, with each frame that lies in a cell as a link to its line.
import { element } from "../ui/dom";
import { drawText, stripAnsi } from "./text";

export interface CellLine {
  executionCount: number;
  line: number;
}

const CELL_FRAME = /^\s*Cell In\s?\[(\d+)\], line (\d+)/;

function parseFrame(text: string): CellLine | null {
  const match = CELL_FRAME.exec(stripAnsi(text));
  return match && { executionCount: Number(match[1]), line: Number(match[2]) };
}

export function framesInCells(traceback: string[]): CellLine[] {
  return traceback.flatMap((entry) => parseFrame(entry) ?? []);
}

export function drawTraceback(
  target: HTMLElement,
  traceback: string[],
  goTo: ((place: CellLine) => void) | null,
): void {
  const lines = traceback.join("\n").split("\n");
  // IPython opens with a rule that is wider than most cells.
  if (/^-{20,}$/.test(stripAnsi(lines[0]))) lines.shift();
  let pending: string[] = [];
  const flush = () => {
    if (pending.length) drawText(target.appendChild(element("div")), `${pending.join("\n")}\n`);
    pending = [];
  };
  for (const line of lines) {
    const place = goTo && parseFrame(line);
    if (!place) {
      pending.push(line);
      continue;
    }
    flush();
    const link = { class: "frame-link", title: "Go to this line", onclick: () => goTo(place) };
    target.append(element("button", link, stripAnsi(line).trim()));
  }
  flush();
}
