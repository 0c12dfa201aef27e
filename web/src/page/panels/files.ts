// The opened folder: browse, open, upload by drop, download, rename and move to the trash.
import {
  Ellipsis,
  FileCode,
  File as FileIcon,
  FilePen,
  FilePlus,
  FileText,
  Folder,
  FolderPlus,
  RefreshCw,
  Upload,
} from "lucide";
import { download } from "../../shared/download";
import { type Entry, type Storage, StorageError } from "../../storage";
import { folderOf, joinPath } from "../shell/paths";
import { askName, confirmAction } from "../ui/dialog";
import { box, button, element, fill, icon, iconButton, label } from "../ui/dom";
import { count, formatBytes } from "../ui/format";
import { attachMenu, type MenuItems, openContextMenu } from "../ui/menu";
import { attempt, hideNotice, showNotice } from "../ui/notices";
import { type Dropped, droppedFiles } from "./dropped-files";
import { editFile } from "./file-editor";
import { previewFile } from "./preview";
import type { Panel } from "./sidebar";

export interface FileHandlers {
  open(path: string): void;
  onRename(): void;
  beforeTrash(path: string): Promise<unknown>;
  afterTrash(path: string): void;
}

const KIND_ICONS = { folder: Folder, notebook: FileText, script: FileCode, file: FileIcon };
const ROWS_AT_ONCE = 300;

export class FilesPanel implements Panel {
  readonly name = "Files";
  readonly icon = Folder;
  readonly element: HTMLElement;
  /** The open notebook. */
  currentPath = "";
  private readonly trail = box("trail");
  private readonly list = box("file-list");
  private drawn = "";
  private limit = ROWS_AT_ONCE;

  constructor(
    private readonly storage: Storage,
    private folder: string,
    private readonly handlers: FileHandlers,
  ) {
    const chooser = element("input", { type: "file", multiple: true, hidden: true });
    chooser.onchange = () => {
      const files = [...(chooser.files ?? [])].map((file) => ({ path: file.name, file }));
      chooser.value = "";
      this.change("Uploading", () => this.upload(files));
    };
    const create = async () => handlers.open(await storage.create(this.folder));
    const tools = box(
      "panel-tools",
      iconButton(FilePlus, "New notebook here", () => this.change("Creating a notebook", create)),
      iconButton(FilePen, "New text file", () =>
        this.change("Making a file", () => this.makeFile()),
      ),
      iconButton(FolderPlus, "New folder", () =>
        this.change("Making a folder", () => this.makeFolder()),
      ),
      iconButton(Upload, "Upload files", () => chooser.click()),
      iconButton(RefreshCw, "Refresh", () => this.change("Listing the folder", () => {})),
    );
    this.element = box("panel-body files", tools, this.trail, this.list, chooser);
    this.acceptDrops();
  }

  async refresh(): Promise<void> {
    const { folder } = this;
    const entries = await this.storage.list(folder).catch((error) => {
      if (!folder || error.name !== "missing") throw error;
    });
    if (folder !== this.folder) return;
    if (!entries) return this.enter(folderOf(folder));
    // Redrawing the same rows would take the focus out of them.
    const rows = entries.map(({ name, kind, size }) => [name, kind === "file" && size]);
    const state = JSON.stringify([folder, rows, this.currentPath, this.limit]);
    if (state !== this.drawn) this.draw(entries);
    this.drawn = state;
  }

  private draw(entries: Entry[]): void {
    const parts = this.folder ? this.folder.split("/") : [];
    const steps = [this.storage.folderName, ...parts].map((name, depth) =>
      element(
        "button",
        { onclick: () => this.enter(parts.slice(0, depth).join("/")) },
        name || "/",
      ),
    );
    const hadFocus =
      this.list.contains(document.activeElement) || this.trail.contains(document.activeElement);
    fill(this.trail, ...steps);
    const showMore = () => {
      this.limit += ROWS_AT_ONCE;
      this.draw(entries);
    };
    const hidden = entries.length - this.limit;
    fill(
      this.list,
      ...entries.slice(0, this.limit).map((entry) => this.drawRow(entry)),
      hidden > 0 && button(count(hidden, "more file"), showMore, "quiet"),
      entries.length === 0 &&
        element("p", { class: "hint" }, "This folder is empty. Drop files here to add them."),
    );
    if (hadFocus) steps.at(-1)?.focus();
  }

  private drawRow(entry: Entry): HTMLElement {
    const more = iconButton(Ellipsis, `Actions for ${entry.name}`, () => {});
    const save = async () => download(entry.name, await this.storage.read(entry.path));
    const items: MenuItems = [
      { label: "Rename…", run: () => this.change("Renaming", () => this.rename(entry)) },
      {
        label: "Download",
        disabled: entry.kind === "folder",
        run: () => attempt("Downloading", save),
      },
      {
        label: "Copy path",
        run: () =>
          attempt("Copying", () => navigator.clipboard.writeText(`/content/${entry.path}`)),
      },
      null,
      { label: "Move to trash", run: () => this.change("Deleting", () => this.trash(entry)) },
    ];
    attachMenu(more, () => items);
    const opener = element(
      "button",
      {
        class: "file-name",
        title: entry.name,
        onclick: () => this.change("Opening", () => this.open(entry)),
        oncontextmenu: (event: MouseEvent) => openContextMenu(event, more, items),
      },
      icon(KIND_ICONS[entry.kind]),
      label("name", entry.name),
    );
    if (entry.path === this.currentPath) opener.ariaCurrent = "page";
    const size = entry.kind === "file" && label("file-size", formatBytes(entry.size));
    return box(`file-row ${entry.kind}`, opener, size, more);
  }

  private change(what: string, action: () => unknown): void {
    void attempt(what, async () => {
      try {
        await action();
      } finally {
        await this.refresh();
      }
    });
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
    else this.handlers.open(path);
  }

  private async makeFile(): Promise<void> {
    const name = await askName("New text file", "Create", "notes.txt");
    if (!name) return;
    if (name.endsWith(".ipynb")) throw new Error("A notebook is made with the button beside this.");
    const path = joinPath(this.folder, name);
    await this.storage.upload(path, new Blob());
    await editFile(this.storage, path);
  }

  private async makeFolder(): Promise<void> {
    const name = await askName("New folder", "Create");
    if (name) await this.storage.makeFolder(joinPath(this.folder, name));
  }

  private async rename(entry: Entry): Promise<void> {
    const name = await askName(`Rename ${entry.name}`, "Rename", entry.name);
    if (!name || name === entry.name) return;
    await this.storage.rename(entry.path, joinPath(folderOf(entry.path), name));
    this.handlers.onRename();
  }

  private async trash({ name, path }: Entry): Promise<void> {
    if (`${this.currentPath}/`.startsWith(`${path}/`)) {
      const text = "The open notebook closes, and its variables are lost.";
      if (!(await confirmAction(`Move ${name} to the trash?`, text, "Move to trash"))) return;
    }
    await this.handlers.beforeTrash(path);
    const restore = await this.storage.trash(path);
    const undo = () => {
      hideNotice("trash");
      this.change("Restoring", restore);
    };
    showNotice("trash", {
      kind: "info",
      title: `${name} is in the trash.`,
      actions: { Undo: undo },
    });
    this.handlers.afterTrash(path);
  }

  private async upload(files: Dropped[]): Promise<void> {
    const { folder, storage } = this;
    try {
      for (const { path, file } of files) {
        showNotice("upload", { kind: "info", title: `Adding ${path}…`, lasting: true });
        const target = joinPath(folder, path);
        await storage.upload(target, file).catch(async (error) => {
          if (!(error instanceof StorageError && error.name === "exists")) throw error;
          const text = "This folder already has a file of that name.";
          if (await confirmAction(`Replace ${path}?`, text, "Replace"))
            await storage.upload(target, file, true);
        });
      }
    } finally {
      hideNotice("upload");
    }
  }

  /** A drop anywhere counts. Left alone, the browser would leave the page to show the file. */
  private acceptDrops(): void {
    const hasFiles = (event: DragEvent) => event.dataTransfer?.types.includes("Files");
    const highlight = (isOn: boolean) => document.body.classList.toggle("dropping", isOn);
    addEventListener("dragover", (event) => {
      if (!hasFiles(event)) return;
      event.preventDefault();
      highlight(true);
    });
    addEventListener("dragleave", () => highlight(false));
    addEventListener("drop", (event) => {
      highlight(false);
      if (!event.dataTransfer || !hasFiles(event) || event.defaultPrevented) return;
      event.preventDefault();
      const files = droppedFiles(event.dataTransfer);
      this.change("Uploading", async () => {
        await this.upload(await files);
        const title = `The drop is in ${this.folder || this.storage.folderName}.`;
        if (!this.element.isConnected) showNotice("upload", { kind: "info", title });
      });
    });
  }
}
