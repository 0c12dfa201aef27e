// The file panel's view of the trash.
import { ArrowLeft, RotateCcw, X } from "lucide";
import type { Storage, Trashed } from "../../storage";
import { folderOf } from "../shell/paths";
import { confirmAction } from "../ui/dialog";
import { box, button, element, fill, iconButton, label } from "../ui/dom";
import { count, formatTimeOrDay } from "../ui/format";
import { showNotice } from "../ui/notices";
import { forEach } from "./file-actions";
import { iconOf } from "./file-parts";

export class TrashView {
  readonly element: HTMLElement;
  readonly back: HTMLElement;
  private readonly empty: HTMLElement;
  private readonly list = box("file-list");
  private entries: Trashed[] = [];
  private drawn = "";

  /** `change` runs an action, reports its failure and refreshes the panel. */
  constructor(
    private readonly storage: Storage,
    private readonly change: (what: string, action: () => unknown) => void,
    leave: () => void,
  ) {
    this.back = iconButton(ArrowLeft, "Back to the files", leave);
    this.empty = button("Empty the trash", () => this.delete(this.deletable), "quiet");
    const head = box("panel-bar", this.back, element("h3", {}, "Trash"), this.empty);
    this.element = box("trash-view", head, this.list);
  }

  private get deletable(): Trashed[] {
    return this.entries.filter(({ trashed }) => trashed);
  }

  async refresh(): Promise<void> {
    const entries = await this.storage.trash.list();
    this.entries = entries.sort((one, other) => (other.trashed ?? 0) - (one.trashed ?? 0));
    const state = JSON.stringify(entries.map(({ batch }) => batch));
    if (state === this.drawn) return;
    this.drawn = state;
    if (this.element.contains(document.activeElement)) this.back.focus();
    this.empty.hidden = this.deletable.length === 0;
    fill(
      this.list,
      ...entries.map((entry) => this.drawRow(entry)),
      entries.length === 0 && element("p", { class: "hint" }, "The trash is empty."),
    );
  }

  private drawRow(entry: Trashed): HTMLElement {
    const { name, path, kind, trashed } = entry;
    const where = folderOf(path) && `from ${folderOf(path)}`;
    const about = [trashed ? formatTimeOrDay(trashed) : "As published", where].filter(Boolean);
    const row = box(
      `file-row trash-row ${kind}`,
      iconOf(entry),
      box("trash-text", label("name", name), label("name muted", about.join(" · "))),
      iconButton(RotateCcw, `Restore ${name}`, () => this.restore(entry)),
      Boolean(trashed) && iconButton(X, `Delete ${name} for good`, () => this.delete([entry])),
    );
    row.title = path;
    return row;
  }

  private restore({ batch, name }: Trashed): void {
    this.change("Restoring", async () => {
      const path = await this.storage.trash.restore(batch);
      const title = path === name ? `${name} is back.` : `${name} is back, as ${path}.`;
      showNotice("moved", { kind: "info", title });
    });
  }

  private delete(entries: Trashed[]): void {
    this.change("Deleting", async () => {
      const what = entries.length === 1 ? entries[0].name : count(entries.length, "item");
      if (await confirmAction(`Delete ${what} for good?`, "This cannot be undone.", "Delete")) {
        await forEach(entries, ({ batch }) => this.storage.trash.delete(batch));
      }
    });
  }
}
