// Text with ANSI colours. Very long text shows its start and end, which keeps the page responsive.
import Anser from "anser";
import { download } from "../../shared/download";
import type { Json } from "../../storage";
import { box, button, element, fill, label } from "../ui/dom";
import { count, joinLines } from "../ui/format";
import { onScreen } from "./terminal";

const HEAD = { lines: 200, characters: 20_000 };
const TAIL = { lines: 800, characters: 80_000 };
const THEME_COLOURS = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];

export function stripAnsi(text: string): string {
  return Anser.ansiToText(text);
}

/** What an output says, for the clipboard. */
export function plainText(output: Json): string {
  const text = output.text ?? output.traceback?.join?.("\n") ?? output.data?.["text/plain"];
  return stripAnsi(onScreen(joinLines(text))).replace(/(?<=[^\n])$/, "\n");
}

function cssColour(name: string, trueColour: string): string {
  if (name === "ansi-truecolor") return `rgb(${trueColour})`;
  const index = Number(name.replace("ansi-palette-", ""));
  if (Number.isNaN(index)) return `var(--${name.replace("bright-", "")})`;
  if (index < 16) return `var(--ansi-${THEME_COLOURS[index % 8]})`;
  const cube = [36, 6, 1].map((step) => Math.floor((index - 16) / step) % 6);
  const levels =
    index < 232 ? cube.map((level) => level && 55 + 40 * level) : Array(3).fill(10 * index - 2312);
  return `rgb(${levels.join()})`;
}

export function ansiNodes(text: string): (HTMLElement | string)[] {
  if (!text.includes("\x1b")) return [text];
  return Anser.ansiToJson(text, { use_classes: true, remove_empty: true }).map((part) => {
    if (!part.fg && !part.bg && part.decorations.length === 0) return part.content;
    const span = label("ansi", part.content);
    span.classList.add(...part.decorations.map((name) => `ansi-${name}`));
    if (part.fg) span.style.setProperty("--ink", cssColour(part.fg, part.fg_truecolor));
    if (part.bg) span.style.setProperty("--paper", cssColour(part.bg, part.bg_truecolor));
    return span;
  });
}

function headEnd(text: string): number {
  const lines = text.slice(0, HEAD.characters).split("\n", HEAD.lines);
  return lines.join("\n").length;
}

function tailStart(text: string): number {
  const lines = text.slice(-TAIL.characters).split("\n").slice(-TAIL.lines);
  return text.length - lines.join("\n").length;
}

export function textBlock(text: string): HTMLPreElement {
  const block = element("pre");
  for (const node of ansiNodes(text)) block.append(node);
  return block;
}

export function drawText(target: HTMLElement, text: string): void {
  const [end, start] = [headEnd(text), tailStart(text)];
  if (start <= end + 1) {
    fill(target, textBlock(text));
    return;
  }
  const notice = box(
    "output-note",
    `${count(start - end, "character")} of this output are not shown.`,
    button("Download it all", () => download("output.txt", stripAnsi(text))),
  );
  fill(target, textBlock(text.slice(0, end)), notice, textBlock(text.slice(start)));
}
