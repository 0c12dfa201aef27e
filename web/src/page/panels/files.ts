// The opened folder: browse it, select rows, and add to it.
import {
  Download,
  Ellipsis,
  FilePen,
  FilePlus,
  Folder,
  FolderInput,
  FolderPlus,
  FolderUp,
  type IconNode,
  RefreshCw,
  Trash2,
  Upload,
  X,
} from "lucide";
import type { Entry, Storage } from "../../storage";
import { folderOf } from "../shell/paths";
import { box, button, element, fill, iconButton, label } from "../ui/dom";
import { count, formatBytes } from "../ui/format";
import { attachMenu, type MenuItems, openContextMenu } from "../ui/menu";
import { attempt } from "../ui/notices";
import { chosenFile } from "./dropped-files";
import { type Current, FileActions } from "./file-actions";
import { acceptDrops, ROWS_TYPE } from "./file-drops";
import { iconOf, trailSteps } from "./file-parts";
import { previewFile } from "./preview";
import { Selection } from "./selection";
import type { Panel } from "./sidebar";
import { TrashView } from "./trash";
import { Uploads } from "./uploads";

const ROWS_AT_ONCE = 300;
const REFRESH_WHILE_UPLOADING_MS = 400;

const pathsOf = (entries: Entry[]) => entries.map(({ path }) => path);

export class FilesPanel implements Panel {
  readonly name = "Files";
  readonly icon = Folder;
  readonly element: HTMLElement;
  readonly uploads: Uploads;
  private readonly actions: FileActions;
  private readonly trash: TrashView;
  private readonly selection = new Selection(() => this.drawSelection());
  private readonly trail = box("trail");
  private readonly list = box("file-list");
  private readonly selectedCount = label("selected-count");
  private readonly selectionBar = this.createSelectionBar();
  private readonly trashButton = button("Trash", () => this.showTrash(true), "quiet", Trash2);
  private readonly browser: HTMLElement;
  private readonly checkboxes = new Map<string, HTMLInputElement>();
  private drawn = "";
  private limit = ROWS_AT_ONCE;
  private refreshTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly storage: Storage,
    private folder: string,
    private readonly openNotebook: (path: string) => void,
    private readonly current?: Current,
  ) {
    this.uploads = new Uploads(storage);
    this.uploads.onProgress = () => this.refreshSoon();
    this.actions = new FileActions(storage, this.uploads, current);
    this.actions.onUndo = () => this.change("Listing the folder", () => {});
    this.trash = new TrashView(storage, this.change, () => this.showTrash(false));
    const foot = box("panel-bar file-foot", this.trashButton, this.selectionBar);
    this.browser = box("file-browser", this.createTools(), this.trail, this.list, foot);
    this.element = box("panel-body files", this.browser);
    this.list.addEventListener("keydown", (event) => this.takeKey(event));
    acceptDrops(this.element, {
      onFiles: (files, folder = this.folder) =>
        this.change("Uploading", () => this.uploads.add(folder, files)),
      onRows: (paths, folder) => this.change("Moving", () => this.actions.move(paths, folder)),
    });
  }

  async refresh(): Promise<void> {
    if (this.trash.element.parentNode) return this.trash.refresh();
    const { folder } = this;
    const entries = await this.storage.list(folder).catch((error) => {
      if (!folder || error.name !== "missing") throw error;
    });
    if (folder !== this.folder) return;
    if (!entries) return this.enter(folderOf(folder));
    // Redrawing the same rows would take the focus out of them.
    const rows = entries.map(({ name, kind, size }) => [name, kind === "file" && size]);
    const state = JSON.stringify([folder, rows, this.current?.path, this.limit]);
    if (state !== this.drawn) this.draw(entries);
    this.drawn = state;
  }

  private refreshSoon(): void {
    this.refreshTimer ??= setTimeout(() => {
      this.refreshTimer = undefined;
      this.refresh().catch(() => {});
    }, REFRESH_WHILE_UPLOADING_MS);
  }

  private createTools(): HTMLElement {
    const tool = (shape: IconNode, name: string, what: string, action: () => unknown) =>
      iconButton(shape, name, () => this.change(what, action));
    const create = async () => this.openNotebook(await this.storage.create(this.folder));
    const [files, folder] = [false, true].map((webkitdirectory) => {
      const attributes = { type: "file", multiple: true, hidden: true, webkitdirectory };
      const chooser = element("input", attributes);
      chooser.onchange = () => {
        const chosen = [...(chooser.files ?? [])].map(chosenFile);
        chooser.value = "";
        this.change("Uploading", () => this.uploads.add(this.folder, chosen));
      };
      return chooser;
    });
    return box(
      "panel-tools",
      tool(FilePlus, "New notebook here", "Creating a notebook", create),
      tool(FilePen, "New text file", "Making a file", () => this.actions.makeFile(this.folder)),
      tool(FolderPlus, "New folder", "Making a folder", () => this.actions.makeFolder(this.folder)),
      iconButton(Upload, "Upload files", () => files.click()),
      iconButton(FolderUp, "Upload a folder", () => folder.click()),
      tool(RefreshCw, "Refresh", "Listing the folder", () => {}),
      files,
      folder,
    );
  }

  private createSelectionBar(): HTMLElement {
    const chosen = () => this.selection.entries;
    const bar = box(
      "selection-bar",
      this.selectedCount,
      iconButton(FolderInput, "Move the selected items", () => this.move(chosen())),
      iconButton(Download, "Download the selected items", () => this.download(chosen())),
      iconButton(Trash2, "Move the selected items to the trash", () => this.moveToTrash(chosen())),
      iconButton(X, "Clear the selection", () => this.selection.clear()),
    );
    bar.hidden = true;
    return bar;
  }

  private draw(entries: Entry[]): void {
    const steps = trailSteps(this.storage.folderName, this.folder, (path) => this.enter(path));
    const focusable = [this.list, this.trail, this.selectionBar];
    const hadFocus = focusable.some((part) => part.contains(document.activeElement));
    const focusedPath = this.rowAt(document.activeElement)?.path;
    const showMore = () => {
      this.limit += ROWS_AT_ONCE;
      this.draw(entries);
    };
    const hidden = entries.length - this.limit;
    this.checkboxes.clear();
    fill(this.trail, ...steps);
    fill(
      this.list,
      ...entries.slice(0, this.limit).map((entry) => this.drawRow(entry)),
      hidden > 0 && button(count(hidden, "more file"), showMore, "quiet"),
      entries.length === 0 &&
        element("p", { class: "hint" }, "This folder is empty. Drop files here to add them."),
    );
    this.selection.setRows(entries);
    const row = this.checkboxes.get(focusedPath ?? "")?.parentElement;
    if (hadFocus) (row?.querySelector("button") ?? steps.at(-1))?.focus({ preventScroll: true });
  }

  private rowAt(target: Element | null): Entry | undefined {
    const path = target?.closest<HTMLElement>(".file-row")?.dataset.path;
    return this.selection.rows.find((row) => row.path === path);
  }

  private drawRow(entry: Entry): HTMLElement {
    const more = iconButton(Ellipsis, `Actions for ${entry.name}`, () => {});
    attachMenu(more, () => this.menuOf(entry));
    const checkbox = element("input", {
      type: "checkbox",
      "aria-label": `Select ${entry.name}`,
      onclick: (event: MouseEvent) => this.selection.pick(entry, event.shiftKey),
    });
    this.checkboxes.set(entry.path, checkbox);
    const onclick = ({ ctrlKey, metaKey, shiftKey }: MouseEvent) => {
      if (ctrlKey || metaKey || shiftKey) this.selection.pick(entry, shiftKey);
      else this.change("Opening", () => this.open(entry));
    };
    // Firefox starts no drag from a button unless the button itself is draggable.
    const opener = element(
      "button",
      { class: "file-name", title: entry.name, draggable: "true", onclick },
      iconOf(entry),
      label("name", entry.name),
    );
    if (entry.path === this.current?.path) opener.ariaCurrent = "page";
    const size = entry.kind === "file" && label("file-size", formatBytes(entry.size));
    const row = box(`file-row ${entry.kind}`, opener, size, checkbox, more);
    row.dataset.path = entry.path;
    if (entry.kind === "folder") row.dataset.folder = entry.path;
    row.oncontextmenu = (event) => openContextMenu(event, more, this.menuOf(entry));
    row.ondragstart = ({ dataTransfer }) =>
      dataTransfer?.setData(ROWS_TYPE, JSON.stringify(pathsOf(this.selection.around(entry))));
    return row;
  }

  private drawSelection(): void {
    for (const [path, checkbox] of this.checkboxes) checkbox.checked = this.selection.has(path);
    const { length } = this.selection.entries;
    this.selectedCount.textContent = `${length.toLocaleString("en")} selected`;
    this.selectionBar.hidden = length === 0;
    this.trashButton.hidden = length > 0;
    this.list.classList.toggle("selecting", length > 0);
  }

  private menuOf(entry: Entry): MenuItems {
    const entries = this.selection.around(entry);
    const paths = entries.map(({ path }) => `/content/${path}`).join("\n");
    return [
      {
        label: "Rename…",
        disabled: entries.length > 1,
        run: () => this.change("Renaming", () => this.actions.rename(entry)),
      },
      { label: "Move to…", run: () => this.move(entries) },
      { label: "Download", run: () => this.download(entries) },
      {
        label: "Copy path",
        run: () => attempt("Copying", () => navigator.clipboard.writeText(paths)),
      },
      null,
      { label: "Move to trash", run: () => this.moveToTrash(entries) },
    ];
  }

  private takeKey(event: KeyboardEvent): void {
    const entry = this.rowAt(event.target as Element);
    if (!entry) return;
    if (event.key === "Escape") this.selection.clear();
    else if (event.key === "Delete") this.moveToTrash(this.selection.around(entry));
    else if (event.key === "F2") this.change("Renaming", () => this.actions.rename(entry));
    else if (event.key === "a" && (event.ctrlKey || event.metaKey)) this.selection.pickAll();
    else return;
    event.preventDefault();
  }

  private readonly change = (what: string, action: () => unknown): void => {
    void attempt(what, async () => {
      try {
        await action();
      } finally {
        await this.refresh();
      }
    });
  };

  private showTrash(isShown: boolean): void {
    fill(this.element, isShown ? this.trash.element : this.browser);
    (isShown ? this.trash.back : this.trashButton).focus();
    this.change("Listing", () => {});
  }

  private enter(folder: string): void {
    this.change("Opening the folder", () => {
      this.folder = folder;
      this.limit = ROWS_AT_ONCE;
    });
  }

  private async open({ kind, path, size }: Entry): Promise<void> {
    if (kind === "folder") this.enter(path);
    else if (kind === "file") await previewFile(this.storage, path, size);
    else this.openNotebook(path);
  }

  private move(entries: Entry[]): void {
    this.change("Moving", () => this.actions.chooseAndMove(pathsOf(entries)));
  }

  private download(entries: Entry[]): void {
    void attempt("Downloading", () => this.actions.download(entries));
  }

  private moveToTrash(entries: Entry[]): void {
    this.change("Deleting", () => this.actions.trash(pathsOf(entries)));
  }
}
