// KaTeX, which is loaded with the first formula.
import katex from "katex";
import "katex/dist/katex.min.css";

/** As in Jupyter, a \newcommand in one cell holds in the others. */
const macros: Record<string, string> = {
  "\\label": "\\hphantom{}\\@firstoftwo{}{#1}",
  "\\mbox": "\\text",
};

export function typeset(target: HTMLElement, tex: string, displayMode: boolean): void {
  // KaTeX lacks eqnarray, which older notebooks use a lot.
  const source = tex.replace(/\\(begin|end)\{eqnarray\*?\}/g, "\\$1{aligned}");
  katex.render(source, target, {
    displayMode,
    macros,
    globalGroup: true,
    throwOnError: false,
    errorColor: "var(--danger)",
    strict: "ignore",
    maxSize: 100,
  });
}
