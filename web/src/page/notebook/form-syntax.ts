// Reads Colab's form comments: #@title, #@markdown and #@param.

export type FormOptions = Record<string, string | undefined>;

export interface Field {
  name: string;
  /** The Python text of the value, and where it stands in the cell. */
  literal: string;
  from: number;
  /** "string", "number", "integer", "boolean", "date", "slider" or "raw". */
  type: string;
  choices: string[] | null;
  options: FormOptions;
}

export interface Form {
  title: string | null;
  options: FormOptions;
  /** A string is Markdown. */
  rows: (Field | string)[];
}

const QUOTED = String.raw`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'`;
const STRING = new RegExp(`^(?:${QUOTED})$`);
const OPTION = new RegExp(String.raw`["']?([\w-]+)["']?\s*:\s*(${QUOTED}|[^,}\s]+)`, "g");
const CHOICES = new RegExp(String.raw`^\s*\[((?:${QUOTED}|[^\]"'])*)\]`);
const CHOICE = new RegExp(String.raw`${QUOTED}|[^,\s]+`, "g");
// The value may hold "#" inside a string, and the comment may hold anything.
const PARAM = new RegExp(
  String.raw`^(\s*([\p{L}\w.]+)\s*(?::[^=]+)?=\s*)((?:${QUOTED}|[^#"'])+)#\s*@param\b(.*)`,
  "u",
);
const TITLE = /^\s*#\s*@title\b([^{]*)(.*)/;
const MARKDOWN = /^\s*#\s*@markdown\b ?(.*)/;
const ESCAPES: Record<string, string> = { n: "\n", t: "\t", "\\": "\\", '"': '"', "'": "'" };
const LONGEST_LINE = 10_000;

export function unquote(literal: string): string {
  if (!STRING.test(literal)) return literal;
  return literal.slice(1, -1).replace(/\\(.)/g, (whole, letter) => ESCAPES[letter] ?? whole);
}

function parseOptions(text: string): FormOptions {
  return Object.fromEntries(
    [...text.matchAll(OPTION)].map(([, key, value]) => [key, unquote(value)]),
  );
}

function guessType(literal: string): string {
  if (STRING.test(literal)) return "string";
  return literal === "True" || literal === "False" ? "boolean" : "raw";
}

function parseField(line: string, lineStart: number): Field | null {
  const match = PARAM.exec(line);
  if (!match) return null;
  const [, before, name, value, comment] = match;
  const literal = value.trimEnd();
  const list = CHOICES.exec(comment);
  const choices = list?.[1].match(CHOICE) ?? null;
  const options = parseOptions(comment.slice(list?.[0].length ?? 0));
  const type = options.type ?? guessType(choices?.[0] ?? literal);
  const from = lineStart + before.length;
  return { name, literal, from, type, choices: choices?.map(unquote) ?? null, options };
}

export function parseForm(source: string): Form | null {
  if (!/#\s*@(title|param|markdown)/.test(source)) return null;
  const form: Form = { title: null, options: {}, rows: [] };
  for (const { 0: line, index } of source.matchAll(/^.+/gm)) {
    if (line.length > LONGEST_LINE) continue;
    const [title, markdown] = [TITLE.exec(line), MARKDOWN.exec(line)];
    if (title) {
      form.title = title[1].trim();
      form.options = parseOptions(title[2]);
    } else if (markdown) {
      const follows = typeof form.rows.at(-1) === "string";
      form.rows.push(follows ? `${form.rows.pop()}\n${markdown[1]}` : markdown[1]);
    } else {
      const field = parseField(line, index);
      if (field) form.rows.push(field);
    }
  }
  return form.title === null && form.rows.length === 0 ? null : form;
}
