// A static site's folder: the published files, under the visitor's changes, which the browser keeps.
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
import { StorageError } from "../types";
import { loadContent, type Manifest } from "./manifest";
import { Records } from "./records";

export interface Item {
  /** A Blob, the hash of a published file, or null for a folder. */
  content: Blob | string | null;
  size: number;
  modified: number;
  /** It stays through changes and renames. A published file's begins with its path. */
  identity: string;
  /** New at every change. */
  version: string;
  /** The tab that saved this version of a notebook. */
  writer?: string;
}

/** The record under a path. The keys of all other records begin with "/". */
interface Change {
  /** Undefined once it is deleted. */
  item: Item | undefined;
  /** The version that was published when the change was made. */
  over: string | undefined;
}

const SET_ASIDE = "/set-aside/";

const publishedPath = ({ identity }: Item) => identity.replace(/ [0-9a-f]{64}$/, "");

/** Use it only in a turn of its records, as `act` gives. */
export class SiteFolder {
  readonly id = new URL(".", location.href).pathname;
  readonly records = new Records(this.id);
  private readonly published = new Map<string, Item>();
  private readonly hashes = new Set<string>();
  private items = new Map<string, Item>();
  private readonly downloads = new Map<string, Blob>();

  private constructor({ folders, files, exported: modified }: Manifest) {
    for (const path of ["", ...folders]) {
      this.published.set(path, { content: null, size: 0, modified, identity: path, version: "" });
    }
    for (const [path, { sha256, size }] of Object.entries(files)) {
      const identity = `${path} ${sha256}`;
      this.published.set(path, { content: sha256, size, modified, identity, version: sha256 });
      this.hashes.add(sha256);
    }
    this.records.onLoad = () => this.load();
  }

  static async open(manifest: Manifest): Promise<SiteFolder> {
    const folder = new SiteFolder(manifest);
    // With the browser's storage full, the visitor's own versions stay where they are.
    await folder.records.use(() => folder.takeInRepublished()).catch(() => {});
    return folder;
  }

  /** Runs `action`, keeps what it changed, and says in words why it failed. */
  act<T>(subject: string, action: () => T | Promise<T>): Promise<T> {
    return this.records.use(action).catch((error) => {
      if (error instanceof StorageError) throw error;
      if (!(error instanceof FileError)) throw new StorageError("failed", `${subject}: ${error}`);
      if (error.name === "ENOENT") throw new StorageError("missing", `${subject} does not exist`);
      throw new StorageError("refused", `${subject} cannot be used for that`);
    });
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

  withIdentity(identity: string): [string, Item][] {
    return [...this.items].filter(([path, item]) => path && item.identity === identity);
  }

  /** It needs no turn, and a download should not hold one. */
  async contentOf({ content }: Item): Promise<Blob> {
    if (content === null) throw new FileError("EISDIR");
    if (typeof content !== "string") return content;
    const blob = this.downloads.get(content) ?? (await loadContent(content));
    this.downloads.set(content, blob);
    return blob;
  }

  /** Null makes a folder. Missing folders above it are made too. */
  write(path: string, content: Blob | null, writer?: string): Item {
    const old = this.find(checked(path));
    if (old?.content === null) throw new FileError("EISDIR");
    this.makeParents(path);
    const version = crypto.randomUUID();
    const identity = old?.identity ?? version;
    const size = content?.size ?? 0;
    const item = { content, size, modified: Date.now(), identity, version, writer };
    this.put(path, item);
    return item;
  }

  makeParents(path: string): void {
    const parent = this.find(parentOf(path));
    if (!parent) this.write(parentOf(path), null);
    else if (parent.content !== null) throw new FileError("ENOTDIR");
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
    if (isWithin(checked(to), from)) throw new FileError("EINVAL");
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
    const over = this.published.get(path)?.version;
    this.records.set(path, item?.version === over ? undefined : ({ item, over } satisfies Change));
  }

  freePath(path: string, label = ""): string {
    const [, stem, suffix] = nameOf(path).match(/^(.+?)(\.[^.]*)?$/) ?? ["", "Untitled"];
    for (let number = 1; ; number++) {
      const name = `${stem}${label}${number > 1 ? ` ${number}` : ""}${suffix ?? ""}`;
      const candidate = joinPath(parentOf(path), name);
      if (!this.find(candidate)) return candidate;
    }
  }

  /** A published file that was only moved or trashed gives way to the one that is published now. */
  current(item: Item | undefined): Item | undefined {
    const isWithdrawn = typeof item?.content === "string" && !this.hashes.has(item.content);
    return isWithdrawn ? this.published.get(publishedPath(item)) : item;
  }

  /** What was published and is neither in the folder, under any name, nor among `others`. */
  missingPublished(others: Item[]): [string, Item][] {
    const present = new Set([...this.items.values(), ...others].map(publishedPath));
    const isMissing = ([path, { content }]: [string, Item]) =>
      !present.has(path) && !(content === null && this.find(path));
    return [...this.published].filter(isMissing);
  }

  /** The paths that were published anew, each with that of the visitor's own version. */
  setAside(): [string, string][] {
    const noted = this.records.below<string>(SET_ASIDE);
    return noted.filter(([copy]) => this.find(copy)).map(([copy, path]) => [path, copy]);
  }

  forgetSetAside(copy: string): void {
    this.records.set(SET_ASIDE + copy, undefined);
  }

  private changes(): [string, Change][] {
    return this.records.below<Change>("").filter(([key]) => !key.startsWith("/"));
  }

  private load(): void {
    this.items = new Map(this.published);
    for (const [path, { item }] of this.changes()) this.apply(path, this.current(item));
    for (const [path, item] of [...this.items]) {
      // Any folder may have changed, and a newly published file may lie in a deleted one.
      const modified = Math.max(item.modified, this.records.revision ?? 0);
      this.apply(path, item.content === null ? { ...item, modified } : item);
    }
  }

  /** An old edit must not mask what has been published since, and must not be lost either. */
  private takeInRepublished(): void {
    for (const [path, { item, over }] of this.changes()) {
      const published = this.published.get(path);
      if (!published || published.version === over) continue;
      this.put(path, published);
      if (!(item?.content instanceof Blob)) continue;
      const copy = this.freePath(path, " (your edits)");
      this.put(copy, item);
      this.records.set(SET_ASIDE + copy, path);
    }
  }

  private apply(path: string, item: Item | undefined): void {
    if (item) this.items.set(path, item);
    else this.items.delete(path);
    const parent = parentOf(path);
    if (!item || this.find(parent)) return;
    const { modified } = item;
    this.apply(parent, { content: null, size: 0, modified, identity: parent, version: "" });
  }
}

function checked(path: string): string {
  if (path.split("/").some((part) => ["", ".", ".."].includes(part))) throw new FileError("EINVAL");
  return path;
}

export function infoOf({ content, size, modified, identity }: Item): FileInfo {
  const mode = content === null ? FOLDER_MODE | 0o755 : FILE_MODE | 0o644;
  return { mode, size, modified, identity };
}
