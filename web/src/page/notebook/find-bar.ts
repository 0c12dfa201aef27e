// Find and replace over the source of all cells.
import { EditorView } from "@codemirror/view";
import { CaseSensitive, ChevronDown, ChevronUp, type IconNode, Regex, WholeWord, X } from "lucide";
import { box, button, element, firstClick, iconButton, oncePerFrame } from "../ui/dom";
import type { CellView } from "./cell";
import { MarkdownCell } from "./markdown-cell";
import type { NotebookView } from "./notebook";

interface Match {
  cell: CellView;
  from: number;
  to: number;
  groups: RegExpExecArray;
}

const WORD_LETTER = String.raw`[\p{L}\p{M}\p{N}_]`;

function textField(name: string): HTMLInputElement {
  return element("input", { placeholder: name, "aria-label": name, spellcheck: "false" });
}

export class FindBar {
  readonly element = element("div", { class: "find-bar", role: "search", hidden: true });
  private readonly query = textField("Find");
  private readonly replacement = textField("Replace with");
  private readonly tally = element("span", { class: "find-tally", role: "status" });
  private readonly matchCase = this.toggle(CaseSensitive, "Match case");
  private readonly wholeWord = this.toggle(WholeWord, "Whole word");
  private readonly regex = this.toggle(Regex, "Regular expression");
  private matches: Match[] = [];
  private current = 0;
  private openedText: MarkdownCell | null = null;

  constructor(private readonly notebook: NotebookView) {
    this.element.append(
      this.query,
      box(
        "find-row",
        this.matchCase,
        this.wholeWord,
        this.regex,
        iconButton(ChevronUp, "Previous match", () => this.step(-1)),
        iconButton(ChevronDown, "Next match", () => this.step(1)),
        iconButton(X, "Close find", () => this.close()),
      ),
      this.replacement,
      box(
        "find-row",
        button("Replace", () => this.replaceOne()),
        button(
          "All",
          firstClick(() => this.replace(this.matches)),
        ),
        this.tally,
      ),
    );
    this.element.onkeydown = (event) => this.onKey(event);
    this.query.oninput = () => this.restart();
    notebook.on(
      "source",
      oncePerFrame(() => this.element.hidden || this.search()),
    );
  }

  open(): void {
    const state = this.notebook.active.editor?.state;
    const selection = state?.sliceDoc(state.selection.main.from, state.selection.main.to);
    if (selection && !selection.includes("\n")) this.query.value = selection;
    this.element.hidden = false;
    this.query.focus();
    this.query.select();
    this.restart();
  }

  private close(): void {
    const match = this.matches[this.current];
    this.element.hidden = true;
    this.openedText = null;
    this.search();
    if (match) match.cell.edit(match.to);
    else this.notebook.select(this.notebook.active);
  }

  private toggle(shape: IconNode, name: string): HTMLElement {
    const control = iconButton(shape, name, () => {
      control.ariaPressed = String(control.ariaPressed !== "true");
      this.restart();
    });
    control.ariaPressed = "false";
    return control;
  }

  private onKey(event: KeyboardEvent): void {
    if (event.key === "Escape") this.close();
    if (event.key !== "Enter") return;
    if (event.target === this.query) this.step(event.shiftKey ? -1 : 1);
    if (event.target === this.replacement) this.replaceOne();
  }

  private pattern(): RegExp | null {
    const text = this.element.hidden ? "" : this.query.value;
    const source =
      this.regex.ariaPressed === "true" ? text : text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    const flags = this.matchCase.ariaPressed === "true" ? "gm" : "gim";
    if (!text) return null;
    if (this.wholeWord.ariaPressed !== "true") return new RegExp(source, flags);
    // Letters of every script need the u flag, which refuses needless escapes such as \_ and \".
    const strict = source.replace(/\\(.)/g, (whole, sign) =>
      /[-_"'#&%=:;,<>@!~` ]/.test(sign) ? `\\x${sign.charCodeAt(0).toString(16)}` : whole,
    );
    return new RegExp(`(?<!${WORD_LETTER})(?:${strict})(?!${WORD_LETTER})`, `${flags}u`);
  }

  private search(): void {
    let pattern: RegExp | null = null;
    let problem = "";
    try {
      pattern = this.pattern();
    } catch {
      problem = "Bad pattern";
    }
    this.matches = this.notebook.cells.flatMap((cell) =>
      [...(pattern ? cell.source.matchAll(pattern) : [])]
        .filter((groups) => groups[0])
        .map((groups) => ({
          cell,
          from: groups.index,
          to: groups.index + groups[0].length,
          groups,
        })),
    );
    if (this.current >= this.matches.length) this.current = 0;
    this.draw(problem);
  }

  /** Searches on from the active cell. */
  private restart(): void {
    this.search();
    const later = new Set(this.notebook.cells.slice(this.notebook.activeIndex));
    this.current = Math.max(
      0,
      this.matches.findIndex((match) => later.has(match.cell)),
    );
    this.step(0);
  }

  private step(distance: number): void {
    const total = this.matches.length;
    if (!total) return;
    this.current = (this.current + distance + total) % total;
    const { cell, from } = this.matches[this.current];
    // Text that was opened only to show a match is rendered again.
    if (this.openedText !== cell) {
      this.openedText?.finishEditing();
      this.openedText = cell instanceof MarkdownCell && !cell.showsSource ? cell : null;
    }
    const editor = cell.showSource();
    cell.element.scrollIntoView({ block: "nearest" });
    editor.dispatch({ effects: EditorView.scrollIntoView(from, { y: "center" }) });
    this.draw();
  }

  private draw(problem = ""): void {
    const { matches, current } = this;
    const none = problem || (this.query.value ? "No match" : "");
    this.tally.textContent = matches.length ? `${current + 1} of ${matches.length}` : none;
    const byCell = Map.groupBy(matches, (match) => match.cell);
    for (const cell of this.notebook.cells) {
      const marks = byCell.get(cell) ?? [];
      cell.showMatches(marks.map((match) => ({ ...match, isCurrent: match === matches[current] })));
    }
  }

  private textFor({ groups }: Match): string {
    const { value } = this.replacement;
    if (this.regex.ariaPressed !== "true") return value;
    return value.replace(/\$([\d&$])/g, (_whole, key) =>
      key === "$" ? "$" : (groups[key === "&" ? 0 : key] ?? ""),
    );
  }

  private replace(matches: Match[]): void {
    this.notebook.history.asOneStep(() => {
      for (const [cell, found] of Map.groupBy(matches, (match) => match.cell)) {
        cell.replace(found.map((match) => ({ ...match, insert: this.textFor(match) })));
      }
    });
    this.search();
  }

  private replaceOne(): void {
    const match = this.matches[this.current];
    if (!match) return;
    const end = match.from + this.textFor(match).length;
    this.replace([match]);
    // The new text may match too, and must not be replaced again.
    const isInside = ({ cell, from }: Match) =>
      cell === match.cell && from >= match.from && from < end;
    this.step(this.matches.filter(isInside).length);
  }
}
