// A code cell: its editor, form, run state and outputs.
import { Check, Clock, Code, LoaderCircle, Play, Square, X } from "lucide";
import type { Cell } from "../../storage";
import { kernelAssistance } from "../editor/assist";
import { markFailedLine } from "../editor/marks";
import { OutputArea } from "../outputs/output-area";
import { box, button, element, fill, firstClick, icon, label } from "../ui/dom";
import { formatSeconds } from "../ui/format";
import { type CellOwner, CellView } from "./cell";
import { drawFormRows, dropRefusedText } from "./form";
import { parseForm } from "./form-syntax";
import type { Change } from "./history";

export type RunState = "idle" | "queued" | "running" | "done" | "failed";

const STATE_ICONS = { idle: null, queued: Clock, running: LoaderCircle, done: Check, failed: X };

export class CodeCell extends CellView {
  readonly outputs: OutputArea;
  /** Where input() and upload controls go. */
  readonly prompts = box("cell-prompts");
  state: RunState = "idle";
  private seconds: number | null = null;
  private ranSource: string | null = null;
  private runs = 0;
  private isFormEditing = false;
  private hasFailedLine = false;
  private readonly runButton = element("button", { class: "run-button", tabindex: -1 });
  private readonly counter = label("execution-count");
  private readonly remarks = label("cell-remarks");
  private readonly stateIcon = label("state-icon");
  private readonly time = label("cell-time");
  private readonly form = box("cell-form");
  private readonly folded = box("output-note");

  constructor(data: Cell, owner: CellOwner) {
    super(data, owner);
    this.outputs = new OutputArea(data.outputs ?? [], owner);
    this.runButton.onclick = firstClick(() =>
      this.isWaiting ? owner.stop(this) : owner.run(this),
    );
  }

  get isWaiting(): boolean {
    return this.state === "queued" || this.state === "running";
  }

  override toJSON(): Cell {
    // Attachments wait in `data` in case the cell becomes text again, but the format forbids them.
    const { attachments: _attachments, ...rest } = this.data;
    return { ...rest, outputs: this.outputs.stored };
  }

  override reveal(): Promise<void> {
    if (!this.isRevealed) {
      if (!this.form.parentNode) this.assemble();
      void super.reveal();
      this.drawState();
      this.drawForm();
      this.drawFold();
    }
    this.openEditor();
    return this.outputs.show();
  }

  override conceal(): void {
    super.conceal();
    this.outputs.hide();
  }

  override setMetadata(key: string, value: unknown): void {
    super.setMetadata(key, value);
    this.drawState();
  }

  setState(state: RunState, seconds: number | null = null): void {
    this.state = state;
    this.seconds = seconds;
    if (state === "queued") dropRefusedText(this.form);
    if (state !== "running" || seconds) void this.outputs.releaseHeight();
    this.drawState();
  }

  /** Forgets the last run. `source` is the code of the run that starts now, if one does. */
  clearResults(source: string | null = null): void {
    this.ranSource = source;
    if (source !== null) {
      this.runs++;
      this.outputs.holdHeight();
    }
    this.outputs.clear();
    // A fold must not hide what the user has just asked for.
    if (this.data.metadata.collapsed) this.toggleOutputs();
    if (this.hasFailedLine) markFailedLine(this.openEditor(), 0);
    this.hasFailedLine = false;
    if (!this.isWaiting) this.setState("idle");
    this.setExecutionCount(null);
  }

  /** Clears the results at the user's wish. A later run's results are never undone or redone. */
  discardResults(): Change {
    const [restoreOutputs, count] = [this.outputs.remember(), this.data.execution_count];
    this.clearResults();
    const { runs } = this;
    const restore: Change = {
      revert: () => {
        if (runs === this.runs && !this.outputs.stored.length) {
          restoreOutputs();
          this.setExecutionCount(count ?? null);
        }
        return { revert: () => (runs === this.runs ? this.discardResults() : restore) };
      },
    };
    return restore;
  }

  setExecutionCount(count: number | null): void {
    this.data.execution_count = count;
    this.drawState();
    this.owner.changed(this);
  }

  markFailure(line: number): void {
    if (this.source !== this.ranSource) return;
    markFailedLine(this.liveEditor(), line);
    this.hasFailedLine = true;
  }

  toggleOutputs(): void {
    this.setMetadata("collapsed", this.data.metadata.collapsed ? undefined : true);
    this.drawFold();
  }

  /** Folded code shows its first line until it is edited. It is stored as JupyterLab stores it. */
  toggleCode(): void {
    const { source_hidden: wasFolded, ...others } = Object(this.data.metadata.jupyter);
    const jupyter = wasFolded ? others : { ...others, source_hidden: true };
    this.setMetadata("jupyter", Object.keys(jupyter).length ? jupyter : undefined);
  }

  /** Long text scrolls in a box of its own, unless `scrolled` is false. */
  toggleScrolling(): void {
    this.setMetadata("scrolled", this.data.metadata.scrolled === false ? undefined : false);
  }

  protected override editorSetup() {
    const extensions = kernelAssistance(this.owner.session);
    return { language: "python" as const, name: "Python code", extensions };
  }

  protected override sourceChanged(): void {
    if (!this.isFormEditing) this.drawForm();
    this.drawState();
    super.sourceChanged();
  }

  private assemble(): void {
    const gutter = box("cell-gutter", this.runButton, this.counter);
    const status = box("cell-status", this.remarks, this.stateIcon, this.time);
    const frame = box("cell-frame", this.form, this.input, status);
    this.element.prepend(gutter, frame, this.outputs.element, this.folded, this.prompts);
  }

  private drawState(): void {
    if (!this.isRevealed) return;
    const { state, isWaiting, runButton } = this;
    if (this.element.dataset.state !== state) {
      this.element.dataset.state = state;
      runButton.title = runButton.ariaLabel = isWaiting ? "Stop this cell" : "Run this cell";
      fill(runButton, icon(isWaiting ? Square : Play));
      fill(this.stateIcon, STATE_ICONS[state] && icon(STATE_ICONS[state]));
    }
    const count = isWaiting ? "*" : this.data.execution_count;
    this.counter.textContent = `[${count ?? " "}]`;
    const time = this.seconds === null ? "" : formatSeconds(this.seconds);
    this.time.textContent = state === "queued" ? "queued" : time;
    const isEdited = !isWaiting && this.ranSource !== null && this.ranSource !== this.source;
    const isFolded = Boolean(this.data.metadata.jupyter?.source_hidden);
    this.input.classList.toggle("folded", isFolded);
    this.outputs.element.classList.toggle("full-height", this.data.metadata.scrolled === false);
    const tags = [...this.tags, ...(isFolded ? ["folded"] : [])];
    fill(this.remarks, ...tags.map((tag) => label("tag", tag)), isEdited && "edited");
  }

  private drawFold(): void {
    const isFolded = Boolean(this.data.metadata.collapsed) && this.outputs.stored.length > 0;
    this.outputs.element.hidden = isFolded;
    fill(this.folded, isFolded && button("Show the output", () => this.toggleOutputs()));
  }

  private drawForm(): void {
    const form = parseForm(this.source);
    if (!form) {
      fill(this.form);
      this.input.hidden = false;
      return;
    }
    const hidesCode =
      this.data.metadata.cellView === "form" || form.options["display-mode"] === "form";
    if (!this.form.firstChild && !this.editor?.hasFocus) this.input.hidden = hidesCode;
    const toggle = button("Code", () => this.input.toggleAttribute("hidden"), "quiet", Code);
    toggle.title = "Show or hide the code";
    const rows = drawFormRows(form, {
      setLiteral: (row, literal) => this.setLiteral(row, literal),
      // As in Colab, a form runs by itself only once the user has run it.
      commit: () => form.options.run === "auto" && this.ranSource !== null && this.owner.run(this),
      resolveMedia: this.owner.resolveMedia,
    });
    fill(this.form, box("form-title", element("strong", {}, form.title), toggle), ...rows);
  }

  private setLiteral(row: number, insert: string): boolean {
    const { source } = this;
    const field = parseForm(source)?.rows[row];
    if (typeof field !== "object") return false;
    const [from, to] = [field.from, field.from + field.literal.length];
    // Half-typed code, such as an open quote, would take the field out of the form.
    const edited = parseForm(source.slice(0, from) + insert + source.slice(to))?.rows[row];
    if (typeof edited !== "object" || edited.from !== from || edited.literal !== insert)
      return false;
    this.isFormEditing = true;
    this.replace([{ from, to, insert }]);
    this.isFormEditing = false;
    return true;
  }
}
