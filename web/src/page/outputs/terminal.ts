// Applies a stream's cursor movements, so that a progress bar is one line and not thousands.

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what a terminal acts on
const CONTROLS = /(\r\n|[\r\n\x08]|\x1b\[\d*[AK])/;
/** How far up the cursor can move, which nested progress bars do. */
const REACHABLE_LINES = 64;

/** What a terminal would show of `text`. Other programs save a bar's every state. */
export function onScreen(text: string): string {
  return text.includes("\r") || text.includes("\b") ? new Terminal().write(text).text : text;
}

export class Terminal {
  private settled = "";
  private lines = [""];
  private row = 0;
  private column = 0;

  get text(): string {
    return this.settled + this.lines.join("\n");
  }

  get isMidLine(): boolean {
    return this.lines[this.row] !== "";
  }

  write(text: string): this {
    for (const part of text.split(CONTROLS)) {
      if (part === "\n" || part === "\r\n") this.nextLine();
      else if (part === "\r") this.column = 0;
      else if (part === "\b") this.column = Math.max(0, this.column - 1);
      else if (CONTROLS.test(part)) this.escape(part);
      else if (part) this.overwrite(part);
    }
    const excess = this.row - REACHABLE_LINES;
    if (excess > 0) {
      this.settled += `${this.lines.splice(0, excess).join("\n")}\n`;
      this.row -= excess;
    }
    return this;
  }

  private nextLine(): void {
    this.column = 0;
    if (++this.row === this.lines.length) this.lines.push("");
  }

  private escape(sequence: string): void {
    const amount = Number(sequence.slice(2, -1));
    if (sequence.endsWith("A")) this.row = Math.max(0, this.row - (amount || 1));
    else this.lines[this.row] = amount ? "" : this.lines[this.row].slice(0, this.column);
  }

  private overwrite(text: string): void {
    const line = this.lines[this.row];
    const rest = line.slice(this.column + text.length);
    // Colour codes take no room on screen, so what is left of a coloured line would be garbage.
    const kept = rest && line.includes("\x1b") ? "" : rest;
    this.lines[this.row] = line.slice(0, this.column) + text + kept;
    this.column += text.length;
  }
}
