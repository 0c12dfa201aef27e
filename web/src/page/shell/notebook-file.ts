// Ties the cells on screen to their file: saving, conflicts, renames and changes made outside.
import { download } from "../../shared/download";
import type { Notebook, OpenNotebook, SaveState, Storage } from "../../storage";
import type { NotebookView } from "../notebook/notebook";
import { askName } from "../ui/dialog";
import { element, label } from "../ui/dom";
import { attempt, hideNotice, showNotice } from "../ui/notices";
import { addressOf, folderOf, joinPath, nameOf } from "./paths";

const STATE_WORDS = {
  saved: "Saved",
  unsaved: "Edited",
  saving: "Saving…",
  offline: "Not saved",
  failed: "Not saved",
  gone: "Not saved",
};

export class NotebookFile {
  readonly title = element("button", { class: "notebook-name", title: "Rename" });
  readonly saveState = label("save-state");
  onMove = () => {};
  onSaved = (): unknown => undefined;
  showReplacedText = (): unknown => undefined;
  private file!: OpenNotebook;
  private saveProblem = "";
  private edits = 0;
  /** When the file last took the text that is on screen. */
  private savedAt = 0;

  constructor(
    private readonly storage: Storage,
    private readonly notebook: NotebookView,
  ) {
    this.title.onclick = () => attempt("Renaming", () => this.rename());
    notebook.on("change", () => {
      this.edits++;
      this.file.changed(this.snapshot);
    });
    addEventListener("focus", () =>
      attempt("Reading the changed file", () => this.reloadIfStale()),
    );
    document.addEventListener("visibilitychange", () => document.hidden && this.save());
  }

  get path(): string {
    return this.file.path;
  }

  get stem(): string {
    return nameOf(this.path).replace(/\.[^.]*$/, "");
  }

  get isSaved(): boolean {
    return this.file.state.kind === "saved";
  }

  readonly snapshot = (): Notebook => ({
    ...this.file.notebook,
    cells: this.notebook.cells.map((cell) => cell.toJSON()),
  });

  adopt(file: OpenNotebook): void {
    this.file = file;
    file.onState = (state) => this.showState(state);
    file.onMove = () => this.showPath();
    file.onConflict = (original, copy) => this.showConflict(original, copy);
    this.notebook.load(file.notebook.cells);
    this.showState(file.state);
    this.showPath();
    if (file.notices.length) showNotice("file", { kind: "info", title: file.notices.join(" ") });
  }

  save(): Promise<SaveState> {
    return this.file.save();
  }

  close(): Promise<void> {
    return this.file.close();
  }

  /** Looks where the file is now. */
  follow(): Promise<unknown> {
    return this.file.isStale();
  }

  private showPath(): void {
    this.title.textContent = nameOf(this.path);
    document.title = `${nameOf(this.path)} – tablab`;
    history.replaceState(null, "", addressOf(this.path));
    this.onMove();
  }

  async rename(): Promise<void> {
    const current = nameOf(this.path);
    const typed = await askName("Rename the notebook", "Rename", current);
    const extension = current.slice(this.stem.length);
    const name = typed?.endsWith(extension) ? typed : typed + extension;
    if (!typed || name === current) return;
    await this.storage.rename(this.path, joinPath(folderOf(this.path), name));
  }

  saveCopy(): Promise<string> {
    return this.storage.create(folderOf(this.path), `${this.stem} copy.ipynb`, this.snapshot());
  }

  async download(format: "ipynb" | "py"): Promise<void> {
    // With the server away, a download may be the only way to keep the work.
    const asItIs = () => {
      const nbformat_minor = Math.max(5, this.file.notebook.nbformat_minor);
      return JSON.stringify({ ...this.snapshot(), nbformat_minor }, null, 1);
    };
    const content =
      format === "ipynb" && this.file.state.kind === "offline"
        ? asItIs()
        : await this.storage.export(this.snapshot(), format).catch((error) => {
            if (format !== "ipynb") throw error;
            return asItIs();
          });
    download(`${this.stem}.${format}`, content);
  }

  private async reloadIfStale(): Promise<void> {
    const { file: old, edits } = this;
    if (this.notebook.queue.isBusy || !(await old.isStale())) return;
    await this.storage.history.keep(old.path, this.snapshot(), "outside", this.savedAt);
    const fresh = await this.storage.open(old.path);
    // An edit made meanwhile must not be dropped. Its save keeps both versions.
    const isOvertaken = this.file !== old || this.edits !== edits || this.notebook.queue.isBusy;
    if (isOvertaken) return fresh.close();
    void old.close();
    this.adopt(fresh);
    showNotice("file", {
      kind: "info",
      title: "The file changed on disk, and this is its new text.",
      body: "The text that it replaced is in the history.",
      actions: { Compare: () => this.showReplacedText() },
    });
  }

  private showState(state: SaveState): void {
    this.saveState.textContent = STATE_WORDS[state.kind];
    this.saveState.dataset.state = state.kind;
    if (state.kind === "saved") {
      hideNotice("save");
      this.saveProblem = "";
      this.savedAt = Date.now();
      this.onSaved();
    }
    // Each retry reports again, and a redrawn notice would be read out again.
    if (!("message" in state) || state.message === this.saveProblem) return;
    this.saveProblem = state.message;
    const remedy: Record<string, () => unknown> =
      state.kind === "gone"
        ? { "Save it again": () => this.file.saveAgain() }
        : { "Try again": () => this.save() };
    showNotice("save", {
      kind: state.kind === "failed" ? "error" : "warning",
      title: "The notebook is not saved.",
      body: state.message,
      actions: { ...remedy, Download: () => this.download("ipynb") },
      lasting: true,
    });
  }

  private showConflict(original: string, copy: string): void {
    showNotice("conflict", {
      kind: "warning",
      title: `${nameOf(original)} was changed elsewhere, so both versions are kept.`,
      body: `Your edits are in ${nameOf(copy)}, which this tab now shows.`,
      actions: { "Open the other version": () => open(addressOf(original)) },
    });
  }
}
