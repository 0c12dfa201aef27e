// What formulas share across cells: equation numbers, their labels, and macros.
// KaTeX sees one formula at a time, and cells are drawn in any order.

export interface Formula {
  tex: string;
  isDisplay: boolean;
}

export interface MathContext {
  /** The number of the text's first numbered equation. */
  first: number;
  labels: Record<string, string>;
  /** The notebook's formulas that define macros. */
  definitions: string[];
}

const DEFINES = /\\(?:(?:re)?newcommand|DeclareMathOperator|[gex]?def)(?![a-zA-Z])/;
export const REFERS = /\\(eq)?ref\{([^{}]*)\}/g;
const NUMBERED =
  /\\begin\{(equation|align|alignat|gather|eqnarray|multline)\}([\s\S]*)(\\end\{\1\})/;
const LABEL = /\\label\{([^{}]*)\}/g;
const UNNUMBERED = /\\(?:nonumber|notag)(?![a-zA-Z])/;
const TAG = /\\tag\*?\{((?:[^{}]|\{[^{}]*\})*)\}/;

/** Splits at each `\\` that is in no group or inner environment. */
function rowsOf(body: string): string[] {
  const rows = [""];
  let depth = 0;
  for (const [token] of body.matchAll(/\\(?:begin|end)\b|\\[\s\S]|[{}]|[^\\{}]+/g)) {
    if (token === "{" || token === "\\begin") depth++;
    if (token === "}" || token === "\\end") depth--;
    if (token === "\\\\" && depth === 0) rows.push("");
    else rows[rows.length - 1] += token;
  }
  return rows;
}

export class Numbering {
  readonly labels: Record<string, string> = {};

  constructor(public next = 1) {}

  /** Gives a display formula with each of its numbers written as a tag. */
  tag(tex: string): string {
    const found = NUMBERED.exec(tex);
    if (!found) return tex.includes("\\label") ? this.tagRow(tex) : tex;
    const [whole, name, body] = found;
    const rows = name === "equation" || name === "multline" ? [body] : rowsOf(body);
    const tagged = rows.map((row) => (row.trim() ? this.tagRow(row) : row)).join("\\\\");
    return tex.replace(whole, () => `\\begin{${name}*}${tagged}\\end{${name}*}`);
  }

  private tagRow(row: string): string {
    if (UNNUMBERED.test(row)) return row;
    const given = TAG.exec(row)?.[1];
    const tag = given ?? String(this.next++);
    for (const [, name] of row.matchAll(LABEL)) this.labels[name] = tag;
    return given === undefined ? `${row}\\tag{${tag}}` : row;
  }
}

/** Gives each text's context, from the formulas of all texts in order. */
export function mathContexts(texts: Formula[][]): MathContext[] {
  const numbering = new Numbering();
  const definitions = texts.flat().flatMap(({ tex }) => (DEFINES.test(tex) ? tex : []));
  return texts.map((formulas) => {
    const first = numbering.next;
    for (const { tex, isDisplay } of formulas) if (isDisplay) numbering.tag(tex);
    return { first, labels: numbering.labels, definitions };
  });
}
