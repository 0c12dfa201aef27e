// KaTeX, which is loaded with the first formula.
import katex, { type KatexOptions } from "katex";
import "katex/dist/katex.min.css";
import { type MathContext, Numbering, REFERS } from "./equations";

const COMMAND = String.raw`\s*\{?\s*(\\[a-zA-Z]+)(?:\s*\})?`;
const NEW_COMMAND = new RegExp(String.raw`\\(?:re)?newcommand\*?${COMMAND}`, "g");
const NEW_OPERATOR = new RegExp(String.raw`\\DeclareMathOperator(\*?)${COMMAND}`, "g");

/** As in Jupyter, a \newcommand in one cell holds in the others. */
const macros: Record<string, string> = {
  "\\label": "\\hphantom{}\\@firstoftwo{}{#1}",
  "\\require": "\\@firstoftwo{}{#1}",
  "\\mbox": "\\text",
  "\\declareOperator": "\\gdef#2{\\operatorname#1{#3}}",
};

const OPTIONS: KatexOptions = {
  macros,
  globalGroup: true,
  throwOnError: false,
  errorColor: "var(--danger)",
  strict: "ignore",
  maxSize: 100,
};

let lastDefinitions = "";

/** Notebooks are written for MathJax, which lets a macro be defined twice and has more of LaTeX. */
function forKatex(tex: string): string {
  return tex
    .replace(/\\(begin|end)\{eqnarray\*\}/g, "\\$1{align*}")
    .replace(/\\(begin|end)\{multline\*\}/g, "\\$1{gather*}")
    .replace(NEW_OPERATOR, "\\declareOperator{$1}{$2}")
    .replace(NEW_COMMAND, (_whole, name) => {
      macros[name] ??= "\\relax";
      return `\\renewcommand{${name}}`;
    });
}

/** Each node holds its TeX as text. */
export function typeset(nodes: HTMLElement[], context?: MathContext): void {
  if (context && context.definitions.join() !== lastDefinitions) {
    lastDefinitions = context.definitions.join();
    for (const tex of context.definitions)
      katex.renderToString(forKatex(tex), { ...OPTIONS, displayMode: true });
  }
  const numbering = new Numbering(context?.first);
  const formulas = nodes.map((node) => {
    const displayMode = node.dataset.math === "display";
    const tex = displayMode ? numbering.tag(node.textContent) : node.textContent;
    return { node, displayMode, tex };
  });
  const labels = new Map(Object.entries({ ...context?.labels, ...numbering.labels }));
  const resolve = (_whole: string, hasBrackets: string | undefined, name: string) => {
    const tag = labels.get(name) ?? "??";
    return `\\text{${hasBrackets ? `(${tag})` : tag}}`;
  };
  for (const { node, displayMode, tex } of formulas) {
    katex.render(forKatex(tex.replace(REFERS, resolve)), node, { ...OPTIONS, displayMode });
  }
}
