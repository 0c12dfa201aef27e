// Puts an editor's changes in the notebook's history, in place of a history of its own.
import {
  Annotation,
  type ChangeSet,
  type EditorSelection,
  type Extension,
} from "@codemirror/state";
import { EditorView, keymap } from "@codemirror/view";
import type { CellView } from "./cell";
import type { Change, History } from "./history";

const BURST_MS = 500;
const fromHistory = Annotation.define<true>();

class TextChange implements Change {
  constructor(
    readonly textOf: CellView,
    private readonly inverse: ChangeSet,
    private readonly before: EditorSelection,
    private readonly after: EditorSelection,
    /** NaN unless it was typed. */
    private readonly typedAt = Number.NaN,
  ) {}

  revert(): Change {
    const { textOf, inverse, before, after } = this;
    const editor = textOf.liveEditor();
    const again = inverse.invert(editor.state.doc);
    editor.dispatch({
      changes: inverse,
      selection: before,
      annotations: fromHistory.of(true),
      scrollIntoView: editor.hasFocus,
      filter: false,
    });
    return new TextChange(textOf, again, after, before);
  }

  join(next: Change): Change | null {
    if (!(next instanceof TextChange) || next.textOf !== this.textOf) return null;
    if (!(next.typedAt - this.typedAt < BURST_MS && next.before.eq(this.after))) return null;
    const inverse = next.inverse.compose(this.inverse);
    return new TextChange(this.textOf, inverse, this.before, next.after, next.typedAt);
  }
}

export function sharedHistory(cell: CellView, history: History): Extension {
  const go = (direction: "undo" | "redo") => () => {
    history.goWithin(cell, direction);
    return true;
  };
  return [
    EditorView.updateListener.of(({ transactions }) => {
      for (const edit of transactions) {
        if (!edit.docChanged || edit.annotation(fromHistory)) continue;
        const { doc, selection } = edit.startState;
        const isTyped = edit.isUserEvent("input.type") || edit.isUserEvent("delete");
        const time = isTyped ? performance.now() : Number.NaN;
        history.record(
          new TextChange(cell, edit.changes.invert(doc), selection, edit.newSelection, time),
        );
      }
    }),
    keymap.of([
      { key: "Mod-z", run: go("undo") },
      { key: "Mod-Shift-z", run: go("redo") },
      { key: "Mod-y", run: go("redo") },
    ]),
    // These come from the browser's own menus.
    EditorView.domEventHandlers({
      beforeinput: ({ inputType }) =>
        inputType.startsWith("history") && go(inputType === "historyUndo" ? "undo" : "redo")(),
    }),
  ];
}
