// A static site's folder: the published files, under the visitor's changes, which the browser keeps.
import { createStore, del, entries, get, set } from "idb-keyval";
import {
  FILE_MODE,
  FileError,
  type FileInfo,
  FOLDER_MODE,
  isWithin,
  joinPath,
  nameOf,
  parentOf,
} from "../../workspace/calls";
import { loadContent, type Manifest } from "./manifest";

export interface Item {
  /** A Blob, the hash of a published file, or null for a folder. */
  content: Blob | string | null;
  size: number;
  modified: number;
  identity: string;
  /** New at every change. */
  version: string;
}

interface Change {
  /** Undefined once it is deleted. */
  item: Item | undefined;
  /** The version that was published when the change was made. */
  over: string | undefined;
}

const FORMAT = 1;
const KEEP_DELAY_MS = 300;

export class SiteFolder {
  readonly id = new URL(".", location.href).pathname;
  private readonly store = createStore(`tablab site ${FORMAT} ${this.id}`, "changes");
  private readonly published = new Map<string, Item>();
  private readonly items: Map<string, Item>;
  private readonly downloads = new Map<string, Blob>();
  private readonly unkept = new Set<string>();

  private constructor({ folders, files, exported: modified }: Manifest) {
    for (const path of ["", ...folders]) {
      this.published.set(path, { content: null, size: 0, modified, identity: path, version: "" });
    }
    for (const [path, { sha256, size }] of Object.entries(files)) {
      this.published.set(path, {
        content: sha256,
        size,
        modified,
        identity: path,
        version: sha256,
      });
    }
    this.items = new Map(this.published);
  }

  static async open(manifest: Manifest): Promise<SiteFolder> {
    const folder = new SiteFolder(manifest);
    const changes = await entries<string, Change>(folder.store).catch(() => []);
    const isOutdated = ([path, { over }]: [string, Change]) =>
      folder.published.has(path) && folder.published.get(path)?.version !== over;
    for (const [path, { item }] of changes.filter((change) => !isOutdated(change))) {
      folder.apply(path, item);
    }
    // An old edit must not mask what has been published since, and must not be lost either.
    for (const [path, { item }] of changes.filter(isOutdated)) {
      if (item?.content) folder.put(folder.freePath(path, " (your edits)"), item);
      folder.unkept.add(path);
    }
    await folder.keep();
    return folder;
  }

  find(path: string): Item | undefined {
    return this.items.get(path);
  }

  require(path: string): Item {
    const item = this.items.get(path);
    if (!item) throw new FileError("ENOENT");
    return item;
  }

  children(folder: string): [string, Item][] {
    if (this.require(folder).content !== null) throw new FileError("ENOTDIR");
    return [...this.items].filter(([path]) => path && parentOf(path) === folder);
  }

  async read(path: string): Promise<Blob> {
    const { content } = this.require(path);
    if (content === null) throw new FileError("EISDIR");
    if (typeof content !== "string") return content;
    const blob = this.downloads.get(content) ?? (await loadContent(content));
    this.downloads.set(content, blob);
    return blob;
  }

  /** Null makes a folder. Missing folders above it are made too. */
  write(path: string, content: Blob | null): Item {
    if (path.split("/").some((part) => ["", ".", ".."].includes(part)))
      throw new FileError("EINVAL");
    const [old, parent] = [this.find(path), this.find(parentOf(path))];
    if (old?.content === null) throw new FileError("EISDIR");
    if (!parent) this.write(parentOf(path), null);
    else if (parent.content !== null) throw new FileError("ENOTDIR");
    const version = crypto.randomUUID();
    const identity = old?.identity ?? version;
    const item = { content, size: content?.size ?? 0, modified: Date.now(), identity, version };
    this.put(path, item);
    return item;
  }

  /** Removes a file or a whole folder, and gives what it held. */
  take(path: string): [string, Item][] {
    if (!path) throw new FileError("EACCES");
    this.require(path);
    const taken = [...this.items].filter(([inner]) => isWithin(inner, path));
    for (const [inner] of taken) this.put(inner, undefined);
    return taken;
  }

  rename(from: string, to: string): void {
    if (isWithin(to, from) || !to) throw new FileError("EINVAL");
    if (this.find(to)?.content === null && this.children(to).length) {
      throw new FileError("ENOTEMPTY");
    }
    this.children(parentOf(to));
    for (const [path, item] of this.take(from)) this.put(to + path.slice(from.length), item);
  }

  put(path: string, item: Item | undefined): void {
    this.apply(path, item);
    // Python notices a new module by the time of its folder.
    const parent = this.find(parentOf(path));
    if (parent) this.items.set(parentOf(path), { ...parent, modified: Date.now() });
    if (!this.unkept.size) setTimeout(() => this.keep().catch(() => {}), KEEP_DELAY_MS);
    this.unkept.add(path);
  }

  freePath(path: string, label = ""): string {
    const [, stem, suffix] = nameOf(path).match(/^(.+?)(\.[^.]*)?$/) ?? ["", "Untitled"];
    for (let number = 1; ; number++) {
      const name = `${stem}${label}${number > 1 ? ` ${number}` : ""}${suffix ?? ""}`;
      const candidate = joinPath(parentOf(path), name);
      if (!this.find(candidate)) return candidate;
    }
  }

  /** Takes in what another tab has kept for `path`. */
  async lookAgain(path: string): Promise<void> {
    const change = await get<Change>(path, this.store).catch(() => undefined);
    if (change && !this.unkept.has(path)) this.apply(path, change.item);
  }

  /** Writes the changes so far to the browser's storage. */
  async keep(): Promise<void> {
    const paths = [...this.unkept];
    this.unkept.clear();
    await Promise.all(
      paths.map((path) => {
        const [item, over] = [this.find(path), this.published.get(path)?.version];
        if (item?.version === over) return del(path, this.store);
        return set(path, { item, over } satisfies Change, this.store);
      }),
    );
  }

  private apply(path: string, item: Item | undefined): void {
    if (item) this.items.set(path, item);
    else this.items.delete(path);
    const parent = parentOf(path);
    if (item && !this.find(parent)) this.apply(parent, { ...item, content: null, size: 0 });
  }
}

export function infoOf({ content, size, modified, identity }: Item): FileInfo {
  const mode = content === null ? FOLDER_MODE | 0o755 : FILE_MODE | 0o644;
  return { mode, size, modified, identity };
}
