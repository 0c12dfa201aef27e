// The open notebook's earlier versions.
import { History, Trash2 } from "lucide";
import type { Storage, Version } from "../../storage";
import type { NotebookView } from "../notebook/notebook";
import type { NotebookFile } from "../shell/notebook-file";
import { folderOf } from "../shell/paths";
import { confirmAction } from "../ui/dialog";
import { box, element, fill, iconButton, label } from "../ui/dom";
import { formatDay, formatMoment } from "../ui/format";
import { attempt } from "../ui/notices";
import type { Panel } from "./sidebar";

const REASON_WORDS = {
  saved: "",
  deletion: "before a deletion",
  outside: "before an outside change",
  restore: "before a restore",
};

export class HistoryPanel implements Panel {
  readonly name = "History";
  readonly icon = History;
  readonly element: HTMLElement;
  private readonly list = box("versions");
  private drawn = "";

  constructor(
    private readonly storage: Storage,
    private readonly file: NotebookFile,
    private readonly notebook: NotebookView,
    private readonly openNotebook: (path: string) => void,
  ) {
    const forget = () => attempt("Deleting the history", () => this.forget());
    const tools = box("panel-tools", iconButton(Trash2, "Delete the history", forget));
    this.element = box("panel-body", tools, this.list);
  }

  async refresh(): Promise<void> {
    const versions = await this.storage.history.list(this.file.path);
    const state = JSON.stringify(versions);
    if (state === this.drawn) return;
    this.drawn = state;
    const days = Map.groupBy(versions, ({ time }) => formatDay(time));
    const none = "Earlier versions appear here as you edit the notebook.";
    fill(
      this.list,
      ...[...days].flatMap(([day, inDay]) => [
        element("h3", {}, day),
        ...inDay.map((version) => this.drawRow(version)),
      ]),
      versions.length === 0 && element("p", { class: "hint" }, none),
    );
  }

  async showBeforeOutsideChange(): Promise<void> {
    const versions = await this.storage.history.list(this.file.path);
    const version = versions.find(({ reason }) => reason === "outside") ?? versions[0];
    if (version) await this.show(version);
  }

  private drawRow(version: Version): HTMLElement {
    const onclick = () => attempt("Reading the version", () => this.show(version));
    const time = label("", new Date(version.time).toLocaleTimeString());
    const reason = label(`name reason-${version.reason}`, REASON_WORDS[version.reason]);
    return element("button", { class: "version", onclick }, time, reason);
  }

  private async show({ time }: Version): Promise<void> {
    const { storage, file } = this;
    const [version, { showVersion }] = await Promise.all([
      storage.history.read(file.path, time),
      import("./version-view"),
    ]);
    const copyName = `${file.stem} (earlier).ipynb`;
    showVersion(`The version of ${formatMoment(time)}`, version, this.notebook, {
      keepPresent: () => storage.history.keep(file.path, file.snapshot(), "restore", Date.now()),
      openCopy: async () =>
        this.openNotebook(await storage.create(folderOf(file.path), copyName, version)),
    });
  }

  private async forget(): Promise<void> {
    const text = "All its earlier versions are deleted for good. The notebook stays as it is.";
    if (!(await confirmAction("Delete this notebook's history?", text, "Delete"))) return;
    await this.file.save();
    await this.storage.history.forget(this.file.path);
    await this.refresh();
  }
}
