// Indents the rest of a wrapped line. At the margin, it would read as a dedent in Python.
import type { Range } from "@codemirror/state";
import { Decoration, EditorView } from "@codemirror/view";

const HANG_COLUMNS = 4;
const MOST_COLUMNS = 32;

export const hangingIndent = EditorView.decorations.compute(["doc"], ({ doc }) => {
  const ranges: Range<Decoration>[] = [];
  let start = 0;
  for (const line of doc.iterLines()) {
    // Tab stops would move with the padding.
    if (line.length > MOST_COLUMNS && !line.includes("\t")) {
      const columns = Math.min(line.search(/[^ ]|$/) + HANG_COLUMNS, MOST_COLUMNS);
      const attributes = { style: `--hang: ${columns}ch` };
      ranges.push(Decoration.line({ attributes }).range(start));
    }
    start += line.length + 1;
  }
  return Decoration.set(ranges);
});
