// Ranges that the page points out in an editor: search matches, and the line that raised.
import { StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView } from "@codemirror/view";

export interface MatchMark {
  from: number;
  to: number;
  isCurrent: boolean;
}

/** The marks go away at the next edit, which would make them untrue. */
function markField() {
  const set = StateEffect.define<DecorationSet>();
  const field = StateField.define<DecorationSet>({
    create: () => Decoration.none,
    update: (marks, { effects, docChanged }) =>
      effects.find((effect) => effect.is(set))?.value ?? (docChanged ? Decoration.none : marks),
    provide: (self) => EditorView.decorations.from(self),
  });
  return { set, field };
}

const matches = markField();
const failure = markField();

export const markFields = [matches.field, failure.field];

export function markMatches(view: EditorView, marks: MatchMark[]): void {
  const ranges = marks
    .filter(({ to }) => to <= view.state.doc.length)
    .map(({ from, to, isCurrent }) =>
      Decoration.mark({ class: isCurrent ? "match current" : "match" }).range(from, to),
    );
  view.dispatch({ effects: matches.set.of(Decoration.set(ranges)) });
}

/** Line 0 takes the mark away. */
export function markFailedLine(view: EditorView, line: number): void {
  const { doc } = view.state;
  const mark = Decoration.line({ class: "failed-line" });
  const ranges = line >= 1 && line <= doc.lines ? [mark.range(doc.line(line).from)] : [];
  view.dispatch({ effects: failure.set.of(Decoration.set(ranges)) });
}
