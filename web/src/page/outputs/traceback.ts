// Tracebacks. A frame in a cell is a link to its line, and frames in libraries are folded away.
import { element } from "../ui/dom";
import { count } from "../ui/format";
import { drawText, stripAnsi } from "./text";

export interface CellLine {
  executionCount: number;
  line: number;
}

type GoTo = ((place: CellLine) => void) | null;

const CELL_FRAME = /^\s*Cell In\s?\[(\d+)\], line (\d+)/;
const LIBRARY_FRAME = /^(?:File )?(?:<frozen |\S*\/lib\/python3|\S*-packages[\\/])/;

function parseFrame(text: string): CellLine | null {
  const match = CELL_FRAME.exec(stripAnsi(text));
  return match && { executionCount: Number(match[1]), line: Number(match[2]) };
}

export function framesInCells(traceback: string[]): CellLine[] {
  return traceback.flatMap((entry) => parseFrame(entry) ?? []);
}

function cappedBlock(text: string): HTMLElement {
  const block = element("div");
  drawText(block, text);
  return block;
}

function drawEntry(entry: string, goTo: GoTo): HTMLElement[] {
  const place = parseFrame(entry);
  // IPython pads its heading to a terminal's width.
  if (!place || !goTo) return [cappedBlock(entry.replace(/(?<! ) +(?=Traceback \(most)/, " "))];
  const [heading, ...lines] = entry.split("\n");
  const link = { class: "frame-link", title: "Go to this line", onclick: () => goTo(place) };
  return [element("button", link, stripAnsi(heading).trim()), cappedBlock(lines.join("\n"))];
}

/** The last entry is the message, which is never folded. */
export function drawTraceback(target: HTMLElement, traceback: string[], goTo: GoTo): void {
  let fold: HTMLElement | null = null;
  for (const [index, entry] of traceback.entries()) {
    const plain = stripAnsi(entry);
    // IPython opens with a rule that is wider than most cells.
    if (/^-{20,}$/.test(plain)) continue;
    if (LIBRARY_FRAME.test(plain) && index < traceback.length - 1) {
      fold ??= target.appendChild(
        element("details", {}, element("summary", { class: "library-frames" })),
      );
      fold.append(cappedBlock(entry));
      fold.children[0].textContent = count(fold.childElementCount - 1, "library frame");
    } else {
      fold = null;
      target.append(...drawEntry(entry, goTo));
    }
  }
}
