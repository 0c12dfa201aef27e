// An open notebook: when it is saved, and what happens when saving fails.
import { DraftSlot } from "./drafts";
import { type Notebook, type OpenNotebook, type SaveState, StorageError } from "./types";

export interface NotebookFiles {
  /** Tells this folder's drafts from those of another that was served at the same address. */
  readonly id: string;
  load(path: string): Promise<{ notebook: Notebook; version: string; notices: string[] }>;
  /** If the file is no longer at `base`, it is left alone and the answer has a new path. */
  store(path: string, base: string, notebook: Notebook): Promise<{ path: string; version: string }>;
  version(path: string): Promise<string>;
}

const SAVE_DELAY_MS = 800;
const RETRY_DELAY_MS = 3000;
/** A notebook that is slow to save is saved less often, so that typing stays smooth. */
const IDLE_TIME_PER_SAVE_TIME = 5;
const LONGEST_DELAY_MS = 30_000;

export class Autosave implements OpenNotebook {
  state: SaveState = { kind: "saved" };
  onState: OpenNotebook["onState"] = () => {};
  onConflict: OpenNotebook["onConflict"] = () => {};
  closed = false;
  private unsaved: (() => Notebook) | null = null;
  private timer: ReturnType<typeof setTimeout> | undefined;
  private timerDue = Number.POSITIVE_INFINITY;
  private delay = SAVE_DELAY_MS;
  private turn: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly files: NotebookFiles,
    private slot: DraftSlot,
    public path: string,
    private version: string,
    readonly notebook: Notebook,
    readonly notices: string[],
  ) {}

  static async open(files: NotebookFiles, path: string): Promise<Autosave> {
    const [slot, draft] = await DraftSlot.claim(files.id, path);
    if (!draft) {
      const { version, notebook, notices } = await files.load(path).catch((error) => {
        slot.release();
        throw error;
      });
      return new Autosave(files, slot, path, version, notebook, notices);
    }
    const notices = ["Edits that had not been saved were recovered."];
    const recovered = new Autosave(files, slot, path, draft.base, draft.notebook, notices);
    recovered.unsaved = () => draft.notebook;
    await recovered.save();
    if (recovered.path !== path) {
      notices.push(`${path} has changed since, so they are in ${recovered.path}.`);
    }
    return recovered;
  }

  changed(snapshot: () => Notebook): void {
    if (this.closed) return;
    this.unsaved = snapshot;
    if (this.state.kind === "saved") this.show({ kind: "unsaved" });
    this.schedule(this.delay);
  }

  async save(): Promise<SaveState> {
    await this.inTurn(() => this.saveNow());
    return this.state;
  }

  isStale(): Promise<boolean> {
    return this.inTurn(async () => {
      const current = await this.files.version(this.path).catch(() => this.version);
      return current !== this.version && !this.unsaved;
    });
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.save();
    this.slot.release();
  }

  /** Runs `step` while no save is under way, and holds saves back until it is done. */
  inTurn<T>(step: () => Promise<T>): Promise<T> {
    const result = this.turn.then(step);
    this.turn = result.catch(() => {});
    return result;
  }

  async moveTo(path: string): Promise<void> {
    const old = this.slot;
    this.slot = await DraftSlot.empty(this.files.id, path);
    this.path = path;
    if (this.unsaved) await this.keepDraft(this.unsaved());
    await old.clear();
    old.release();
  }

  private schedule(delay: number): void {
    const due = performance.now() + delay;
    if (this.closed || this.timerDue <= due) return;
    clearTimeout(this.timer);
    this.timerDue = due;
    this.timer = setTimeout(() => this.save(), delay);
  }

  private async saveNow(): Promise<void> {
    clearTimeout(this.timer);
    this.timerDue = Number.POSITIVE_INFINITY;
    const snapshot = this.unsaved;
    if (!snapshot) return;
    this.unsaved = null;
    if (this.state.kind === "unsaved") this.show({ kind: "saving" });
    const started = performance.now();
    try {
      const saved = await this.files.store(this.path, this.version, snapshot());
      const spent = (performance.now() - started) * IDLE_TIME_PER_SAVE_TIME;
      this.delay = Math.min(Math.max(SAVE_DELAY_MS, spent), LONGEST_DELAY_MS);
      this.version = saved.version;
      await this.slot.clear();
      if (saved.path !== this.path) {
        const original = this.path;
        await this.moveTo(saved.path);
        this.onConflict(original, saved.path);
      }
      this.show({ kind: this.unsaved ? "unsaved" : "saved" });
    } catch (error) {
      this.unsaved ??= snapshot;
      this.reportFailure(error, await this.keepDraft(this.unsaved()));
    }
  }

  private keepDraft(notebook: Notebook): Promise<boolean> {
    return this.slot.write({ base: this.version, notebook }).then(
      () => true,
      () => false,
    );
  }

  private reportFailure(error: unknown, isKept: boolean): void {
    const isOffline = error instanceof StorageError && error.name === "offline";
    const cause = (error instanceof Error ? error.message : String(error)).replace(/\.?$/, ".");
    const fate = isKept
      ? "Your edits are kept in this browser."
      : "The browser cannot keep your edits either: download the notebook.";
    this.show({ kind: isOffline && isKept ? "offline" : "failed", message: `${cause} ${fate}` });
    this.schedule(Math.max(this.delay, isOffline ? RETRY_DELAY_MS : LONGEST_DELAY_MS));
  }

  private show(state: SaveState): void {
    this.state = state;
    this.onState(state);
  }
}

/** The notebooks that this tab has open, so that they can follow a rename. */
export class OpenNotebooks {
  private notebooks: Autosave[] = [];

  constructor(private readonly files: NotebookFiles) {}

  async open(path: string): Promise<OpenNotebook> {
    const opened = await Autosave.open(this.files, path);
    this.notebooks = [...this.notebooks.filter(({ closed }) => !closed), opened];
    return opened;
  }

  rename(from: string, to: string, move: () => Promise<unknown>): Promise<unknown> {
    const moving = this.notebooks.filter(
      ({ closed, path }) => !closed && `${path}/`.startsWith(`${from}/`),
    );
    const follow = (notebook: Autosave, step: () => Promise<unknown>) =>
      notebook.inTurn(async () => {
        await step();
        if (`${notebook.path}/`.startsWith(`${from}/`)) {
          await notebook.moveTo(to + notebook.path.slice(from.length));
        }
      });
    return moving.reduce((step, notebook) => () => follow(notebook, step), move)();
  }
}
