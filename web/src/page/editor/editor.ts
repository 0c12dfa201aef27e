// The CodeMirror editor of a cell or a text file.
import { closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { markdown, markdownLanguage } from "@codemirror/lang-markdown";
import { pythonLanguage } from "@codemirror/lang-python";
import {
  bracketMatching,
  indentOnInput,
  indentUnit,
  syntaxHighlighting,
} from "@codemirror/language";
import { selectNextOccurrence } from "@codemirror/search";
import { EditorState, type Extension } from "@codemirror/state";
import { drawSelection, EditorView, keymap, lineNumbers, tooltips } from "@codemirror/view";
import { hangingIndent } from "./hanging-indent";
import { findLanguage, highlighter } from "./highlight";
import { markFields } from "./marks";

export interface EditorOptions {
  text: string;
  /** What a screen reader calls the editor. */
  name: string;
  language: "python" | "markdown" | "text";
  /** These take precedence over the standard keys. */
  extensions: Extension;
  /** In place of an undo history of the editor's own. */
  history?: Extension;
  onChange(text: string): void;
}

const STANDARD: Extension = [
  drawSelection(),
  lineNumbers(),
  indentOnInput(),
  indentUnit.of("    "),
  syntaxHighlighting(highlighter),
  markFields,
  EditorState.allowMultipleSelections.of(true),
  EditorView.lineWrapping,
  tooltips({ position: "fixed" }),
  keymap.of([
    ...defaultKeymap,
    indentWithTab,
    { key: "Mod-d", run: selectNextOccurrence, preventDefault: true },
  ]),
];

const LANGUAGES: Record<EditorOptions["language"], Extension> = {
  python: [
    pythonLanguage,
    hangingIndent,
    bracketMatching(),
    closeBrackets(),
    keymap.of(closeBracketsKeymap),
  ],
  markdown: markdown({ base: markdownLanguage, codeLanguages: findLanguage }),
  text: [],
};

export function createEditorState(options: EditorOptions): EditorState {
  return EditorState.create({
    doc: options.text,
    extensions: [
      options.extensions,
      LANGUAGES[options.language],
      options.history ?? [history(), keymap.of(historyKeymap)],
      STANDARD,
      EditorView.contentAttributes.of({ "aria-label": options.name }),
      EditorView.updateListener.of(({ docChanged, state }) => {
        if (docChanged) options.onChange(state.doc.toString());
      }),
    ],
  });
}
