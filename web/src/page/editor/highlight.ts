// One set of token classes for editors, Markdown code blocks and exported pages.
import { javascriptLanguage } from "@codemirror/lang-javascript";
import { pythonLanguage } from "@codemirror/lang-python";
import { type Language, StreamLanguage } from "@codemirror/language";
import { c, cpp, java } from "@codemirror/legacy-modes/mode/clike";
import { shell } from "@codemirror/legacy-modes/mode/shell";
import { yaml } from "@codemirror/legacy-modes/mode/yaml";
import { highlightCode, tagHighlighter, tags } from "@lezer/highlight";
import { label } from "../ui/dom";

export const highlighter = tagHighlighter([
  { tag: tags.keyword, class: "token-keyword" },
  { tag: [tags.string, tags.monospace], class: "token-string" },
  { tag: [tags.number, tags.bool, tags.null, tags.atom, tags.escape], class: "token-number" },
  { tag: [tags.comment, tags.processingInstruction], class: "token-comment" },
  {
    tag: [
      tags.function(tags.variableName),
      tags.function(tags.propertyName),
      tags.function(tags.definition(tags.variableName)),
      tags.standard(tags.variableName),
      tags.link,
    ],
    class: "token-function",
  },
  { tag: [tags.className, tags.typeName, tags.meta], class: "token-type" },
  { tag: [tags.heading, tags.strong], class: "token-strong" },
  { tag: tags.emphasis, class: "token-emphasis" },
]);

const LANGUAGES: [names: RegExp, language: Language][] = [
  [/^(i?python3?|py|pycon)$/i, pythonLanguage],
  [/^(javascript|js|typescript|ts|json)$/i, javascriptLanguage],
  [/^(bash|sh|shell|console|zsh)$/i, StreamLanguage.define(shell)],
  [/^ya?ml$/i, StreamLanguage.define(yaml)],
  [/^c$/i, StreamLanguage.define(c)],
  [/^(cpp|c\+\+|cuda|wgsl|glsl)$/i, StreamLanguage.define(cpp)],
  [/^java$/i, StreamLanguage.define(java)],
];
const LONGEST_HIGHLIGHTED = 100_000;

export function findLanguage(name: string): Language | null {
  return LANGUAGES.find(([names]) => names.test(name))?.[1] ?? null;
}

export function highlighted(code: string, languageName: string): DocumentFragment {
  const result = new DocumentFragment();
  const language = findLanguage(languageName);
  if (!language || code.length > LONGEST_HIGHLIGHTED) {
    result.append(code);
    return result;
  }
  highlightCode(
    code,
    language.parser.parse(code),
    highlighter,
    (text, classes) => result.append(classes ? label(classes, text) : text),
    () => result.append("\n"),
  );
  return result;
}
