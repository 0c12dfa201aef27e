// The table of contents, from the headings of the text cells.
import { List } from "lucide";
import { MarkdownCell } from "../notebook/markdown-cell";
import type { NotebookView } from "../notebook/notebook";
import { box, element, fill, oncePerFrame } from "../ui/dom";
import type { Panel } from "./sidebar";

interface Section {
  cell: MarkdownCell;
  cellIndex: number;
  /** Which of the cell's headings it is. */
  index: number;
  level: number;
  text: string;
}

/** Jupyter's form, so that a notebook's own links keep working. */
export function anchorOf(heading: string): string {
  return heading.trim().replace(/\s+/g, "-");
}

export class ContentsPanel implements Panel {
  readonly name = "Contents";
  readonly icon = List;
  readonly element = box("panel-body");
  private sections: Section[] = [];

  constructor(private readonly notebook: NotebookView) {
    const refreshSoon = oncePerFrame(() => this.element.isConnected && this.refresh());
    notebook.on("outline", refreshSoon);
    notebook.on("select", refreshSoon);
  }

  refresh(): void {
    const sections = this.findSections();
    const isSame = ({ cell, level, text }: Section, index: number) => {
      const old = this.sections[index];
      return old?.cell === cell && old.level === level && old.text === text;
    };
    if (!sections.length || sections.length !== this.sections.length || !sections.every(isSame))
      this.draw(sections);
    this.sections = sections;
    const { activeIndex } = this.notebook;
    const current = sections.findLastIndex(({ cellIndex }) => cellIndex <= activeIndex);
    this.element.querySelector("[aria-current]")?.removeAttribute("aria-current");
    this.element.children[current]?.setAttribute("aria-current", "location");
  }

  goToAnchor(anchor: string): void {
    const letters = (text: string) => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
    const section = this.findSections().find(({ text }) => letters(text) === letters(anchor));
    const marks = [`"${anchor}"`, `'${anchor}'`].flatMap((quoted) => [
      `id=${quoted}`,
      `name=${quoted}`,
    ]);
    const marked = this.notebook.cells.find(({ source }) =>
      marks.some((mark) => source.includes(mark)),
    );
    if (marked) this.notebook.select(marked);
    else if (section) this.goTo(section);
  }

  private findSections(): Section[] {
    return this.notebook.cells.flatMap((cell, cellIndex) =>
      cell instanceof MarkdownCell
        ? cell.headings.map((heading, index) => ({ ...heading, cell, cellIndex, index }))
        : [],
    );
  }

  private draw(sections: Section[]): void {
    const top = Math.min(...sections.map(({ level }) => level));
    const rows = sections.map((section) => {
      const style = `--depth: ${section.level - top}`;
      return element(
        "button",
        { class: "contents-row", style, onclick: () => this.goTo(section) },
        section.text || "…",
      );
    });
    fill(
      this.element,
      ...rows,
      !rows.length && element("p", { class: "hint" }, "Headings in text cells appear here."),
    );
  }

  private goTo({ cell, index }: Section): void {
    this.notebook.select(cell);
    const heading = index > 0 && cell.prose.querySelectorAll("h1, h2, h3, h4, h5, h6")[index];
    (heading || cell.element).scrollIntoView({ block: "start" });
  }
}
