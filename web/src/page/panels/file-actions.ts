// What can be done to the file panel's rows, one or several at a time.
import { download } from "../../shared/download";
import type { Entry, Storage } from "../../storage";
import { isWithin } from "../../workspace/calls";
import { folderOf, joinPath, nameOf } from "../shell/paths";
import { askName, confirmAction } from "../ui/dialog";
import { count, formatBytes, messageOf } from "../ui/format";
import { hideNotice, showNotice } from "../ui/notices";
import { editFile } from "./file-editor";
import { chooseFolder } from "./folder-chooser";
import type { Uploads } from "./uploads";

/** The notebook that this tab has open. */
export interface Current {
  readonly path: string;
  save(): Promise<unknown>;
  /** It is in the trash, as the user has agreed. */
  onTrashed(): void;
}

const LARGEST_ARCHIVE = 1 << 30;

const describe = (paths: string[]) =>
  paths.length === 1 ? nameOf(paths[0]) : count(paths.length, "item");

/** Goes on past a failure, and then throws for all of them. */
export async function forEach<T>(items: T[], action: (item: T) => Promise<unknown>): Promise<void> {
  const causes: string[] = [];
  for (const item of items) await action(item).catch((error) => causes.push(messageOf(error)));
  if (causes.length) throw new Error([...new Set(causes)].join("; "));
}

export class FileActions {
  /** Something was undone from a notice. */
  onUndo = () => {};

  constructor(
    private readonly storage: Storage,
    private readonly uploads: Uploads,
    private readonly current: Current | undefined,
  ) {}

  async makeFile(folder: string): Promise<void> {
    const name = await askName("New text file", "Create", "notes.txt");
    if (!name) return;
    if (name.endsWith(".ipynb")) throw new Error("A notebook is made with the button beside this.");
    const path = joinPath(folder, name);
    await this.storage.upload(path, new Blob());
    await editFile(this.storage, path);
  }

  async makeFolder(folder: string): Promise<void> {
    const name = await askName("New folder", "Create");
    if (name) await this.storage.makeFolder(joinPath(folder, name));
  }

  async rename({ name, path }: Entry): Promise<void> {
    const typed = await askName(`Rename ${name}`, "Rename", name);
    if (typed && typed !== name) await this.moveOne(path, joinPath(folderOf(path), typed));
  }

  async chooseAndMove(paths: string[]): Promise<void> {
    const title = `Move ${describe(paths)} to…`;
    const folder = await chooseFolder(this.storage, title, folderOf(paths[0]), paths);
    if (folder !== null) await this.move(paths, folder);
  }

  async move(paths: string[], folder: string): Promise<void> {
    const target = (path: string) => joinPath(folder, nameOf(path));
    const moving = paths.filter((path) => path !== folder && folderOf(path) !== folder);
    const moved: string[] = [];
    await forEach(moving, async (path) => {
      await this.moveOne(path, target(path));
      moved.push(path);
    }).finally(() =>
      this.offerUndo(moved, `moved to ${folder || this.storage.folderName}`, (path) =>
        this.moveOne(target(path), path),
      ),
    );
  }

  async trash(paths: string[]): Promise<void> {
    const { current, storage } = this;
    const holder = current && paths.find((path) => isWithin(current.path, path));
    if (holder) {
      const text = "The open notebook closes, and its variables are lost.";
      const title = `Move ${describe(paths)} to the trash?`;
      if (!(await confirmAction(title, text, "Move to trash"))) return;
      await current.save();
    }
    const batches = new Map<string, string>();
    await forEach(paths, async (path) => {
      this.uploads.follow(path, null);
      batches.set(path, await storage.trash.add(path));
    }).finally(() =>
      this.offerUndo([...batches.keys()], "moved to the trash", (path) =>
        storage.trash.restore(batches.get(path) ?? ""),
      ),
    );
    if (holder) current.onTrashed();
  }

  /** Several files, or a folder, come as one archive. */
  async download(entries: Entry[]): Promise<void> {
    const [first] = entries;
    if (entries.length === 1 && first.kind !== "folder") {
      return download(first.name, await this.storage.read(first.path));
    }
    const [parent, all] = [folderOf(first.path), [...entries]];
    let size = 0;
    for (const entry of all) {
      if (entry.kind === "folder") all.push(...(await this.storage.list(entry.path)));
      else size += entry.size;
      if (size > LARGEST_ARCHIVE) {
        throw new Error(`An archive holds at most ${formatBytes(LARGEST_ARCHIVE)}.`);
      }
    }
    const members: Record<string, Uint8Array> = Object.create(null);
    for (const { kind, path } of all) {
      const name = parent ? path.slice(parent.length + 1) : path;
      if (kind === "folder") members[`${name}/`] = new Uint8Array();
      else members[name] = new Uint8Array(await (await this.storage.read(path)).arrayBuffer());
    }
    const { zipSync } = await import("fflate");
    const name = entries.length === 1 ? first.name : nameOf(parent) || this.storage.folderName;
    download(`${name}.zip`, zipSync(members, { level: 0 }));
    if (this.storage.isStatic || !all.some(({ kind }) => kind === "folder")) return;
    const title = `${name}.zip has what the panel lists, and so no hidden files.`;
    showNotice("archive", { kind: "info", title });
  }

  private async moveOne(from: string, to: string): Promise<void> {
    await this.storage.rename(from, to);
    this.uploads.follow(from, to);
  }

  private offerUndo(paths: string[], what: string, undoOne: (path: string) => Promise<unknown>) {
    if (paths.length === 0) return;
    const undo = () => {
      hideNotice("moved");
      return forEach(paths, undoOne).finally(this.onUndo);
    };
    const title = `${describe(paths)} ${paths.length === 1 ? "was" : "were"} ${what}.`;
    showNotice("moved", { kind: "info", title, actions: { Undo: undo } });
  }
}
