// Renders Markdown, with maths, tables and highlighted code.
import markdownIt from "markdown-it";
import { highlighted } from "../editor/highlight";
import { element } from "../ui/dom";
import type { Formula, MathContext } from "./equations";
import { mathSyntax } from "./math-syntax";
import { type ResolveMedia, sanitize } from "./sanitize";

export interface Heading {
  level: number;
  text: string;
}

const parser = markdownIt({ html: true, linkify: true }).use(mathSyntax);
// Otherwise "train.py" would be a link to Paraguay.
parser.linkify.set({ fuzzyLink: false });
// The sanitizer judges links, and it allows more kinds of embedded image.
parser.validateLink = () => true;

/** Colab shows "##Title" as a heading, and its notebooks rely on that. */
function spaceHeadings(source: string): string {
  return source.replace(
    /^(```|~~~)[\s\S]*?^\1|^(#{1,6})(?=[\p{L}\d*])/gmu,
    (whole, _fence, marks) => (marks ? `${marks} ` : whole),
  );
}

/** The text is there on return. The promise settles once maths and images are too. */
export async function renderMarkdown(
  target: HTMLElement,
  source: string,
  resolve: ResolveMedia,
  context?: MathContext,
): Promise<void> {
  const { nodes, loaded } = sanitize(parser.render(spaceHeadings(source)), resolve);
  for (const code of nodes.querySelectorAll("code[class]")) {
    code.replaceChildren(highlighted(code.textContent, code.className.replace("language-", "")));
    code.removeAttribute("class");
  }
  for (const item of nodes.querySelectorAll("li")) drawTask(item);
  const formulas = [...nodes.querySelectorAll<HTMLElement>("[data-math]")];
  target.replaceChildren(nodes);
  if (formulas.length) (await import("./typeset")).typeset(formulas, context);
  await loaded;
}

function drawTask(item: HTMLElement): void {
  const text = item.firstChild;
  const mark = text instanceof Text && /^\[([ xX])\] /.exec(text.data);
  if (!mark) return;
  text.deleteData(0, mark[0].length);
  const state = { checked: mark[1] !== " ", "aria-label": text.data || "task" };
  item.prepend(element("input", { type: "checkbox", disabled: true, ...state }), " ");
}

export function findFormulas(source: string): Formula[] {
  if (!source.includes("\\")) return [];
  const tokens = parser.parse(spaceHeadings(source), {}).flatMap((token) => token.children ?? []);
  return tokens
    .filter(({ type }) => type.endsWith("math"))
    .map(({ type, content }) => ({ tex: content, isDisplay: type === "display_math" }));
}

export function findHeadings(source: string): Heading[] {
  const tokens = parser.parse(spaceHeadings(source), {});
  return tokens.flatMap((token, index) => {
    if (token.type !== "heading_open") return [];
    const parts = (tokens[index + 1].children ?? []).filter(({ type }) => type !== "html_inline");
    return {
      level: Number(token.tag[1]),
      text: parts
        .map((part) => part.content)
        .join("")
        .trim(),
    };
  });
}
