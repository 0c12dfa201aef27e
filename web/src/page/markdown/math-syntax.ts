// Finds TeX in Markdown before emphasis and escapes can damage it. KaTeX typesets it later.
import type { MarkdownIt, StateBlock, StateInline } from "markdown-it";

const DISPLAY = /\$\$([\s\S]+?)\$\$|(\\begin\{([a-zA-Z]+\*?)\}[\s\S]*?\\end\{\3\})/y;
const INLINE = /\$((?:\\[\s\S]|[^\\$`])+)\$/y;
const REFERENCE = /(\\(?:eq)?ref\{[^{}]*\})/y;
const TABLE_RULE = /^[ >|:]*-[-|: ]*$/;
/** It stands for a bar in a formula while a table is split into cells. */
const HIDDEN_BAR = "\ufdd0";
const BLOCK_OPENER = /^(?:\$\$|\\begin\{([a-zA-Z]+\*?)\})/;

function inlineMath(state: StateInline, silent: boolean): boolean {
  if (state.src[state.pos] !== "$" && state.src[state.pos] !== "\\") return false;
  DISPLAY.lastIndex = INLINE.lastIndex = REFERENCE.lastIndex = state.pos;
  const display = DISPLAY.exec(state.src);
  const match = display ?? INLINE.exec(state.src) ?? REFERENCE.exec(state.src);
  const end = state.pos + (match?.[0].length ?? 0);
  if (!match || end > state.posMax) return false;
  // "$5 or $10" is about money.
  if (!display && /\d/.test(state.src[end] ?? "")) return false;
  if (!silent) state.push(display ? "display_math" : "math", "", 0).content = match[1] ?? match[2];
  state.pos = end;
  return true;
}

/** Keeps the lines of a formula in one paragraph, though they may look like lists or headings. */
function blockMath(state: StateBlock, first: number, limit: number, silent: boolean): boolean {
  const lineAt = (line: number) =>
    state.src.slice(state.bMarks[line] + state.tShift[line], state.eMarks[line]);
  const opener = BLOCK_OPENER.exec(lineAt(first));
  if (!opener) return false;
  const closer = opener[1] ? `\\end{${opener[1]}}` : "$$";
  let last = first;
  while (last < limit && !lineAt(last).includes(closer, last === first ? opener[0].length : 0))
    last++;
  if (last === limit || last === first) return false;
  if (silent) return true;
  state.push("paragraph_open", "p", 1);
  const inline = state.push("inline", "", 0);
  inline.content = state.getLines(first, last + 1, state.blkIndent, false).trim();
  inline.children = [];
  state.push("paragraph_close", "p", -1);
  state.line = last + 1;
  return true;
}

function cellsIn(row: string): number {
  return row
    .trimEnd()
    .replace(/^[ >]*\|?|\|$/g, "")
    .split(/(?<!\\)\|/).length;
}

/** Only in a row with too many cells, since in "| cost ($) | gain ($) |" there is no formula. */
function hideBars(source: string): string {
  const lines = source.split("\n");
  const formulas = new RegExp(String.raw`\$\$.+?\$\$|${INLINE.source}(?!\d)`, "g");
  let end = 0;
  for (const [rule, line] of lines.entries()) {
    if (rule <= end || !line.includes("|") || !TABLE_RULE.test(line)) continue;
    end = rule;
    while (lines[end]?.includes("|")) end++;
    for (let row = rule - 1; row < end; row++) {
      if (cellsIn(lines[row]) <= cellsIn(line)) continue;
      lines[row] = lines[row].replace(formulas, (tex) => tex.replaceAll("|", HIDDEN_BAR));
    }
  }
  return lines.join("\n");
}

export function mathSyntax(parser: MarkdownIt): void {
  parser.core.ruler.before("block", "hide_bars", (state) => {
    state.src = hideBars(state.src);
  });
  parser.core.ruler.after("block", "show_bars", ({ tokens }) => {
    for (const token of tokens) token.content = token.content.replaceAll(HIDDEN_BAR, "|");
  });
  parser.inline.ruler.before("escape", "math", inlineMath);
  parser.block.ruler.after("fence", "math", blockMath);
  const { escapeHtml } = parser.utils;
  for (const [type, kind] of Object.entries({ math: "inline", display_math: "display" })) {
    parser.renderer.rules[type] = (tokens, index) =>
      `<span data-math="${kind}">${escapeHtml(tokens[index].content)}</span>`;
  }
}
