// The folder of a site that `tablab export site` wrote.
import { FileError, joinPath, nameOf } from "../../workspace/calls";
import { type NotebookFiles, OpenNotebooks } from "../autosave";
import { type Entry, type Storage, StorageError } from "../types";
import { type Item, SiteFolder } from "./folder";
import { siteHost } from "./host";
import { newNotebook, parseNotebook, serializeNotebook } from "./ipynb";
import { loadManifest } from "./manifest";

const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const rank = ({ kind }: Entry) => Number(kind !== "folder");

function entryOf([path, { content, size, modified }]: [string, Item]): Entry {
  const kind = content === null ? "folder" : /\.ipynb$/i.test(path) ? "notebook" : "file";
  return { name: nameOf(path), path, kind, size, modified };
}

function needsServer(what: string): Promise<never> {
  return Promise.reject(new StorageError("refused", `${what} needs tablab on your own computer.`));
}

export async function openSite(): Promise<Storage> {
  const manifest = await loadManifest();
  const folder = await SiteFolder.open(manifest);

  /** Runs `action`, keeps what it changed, and says in words why it failed. */
  async function act<T>(path: string, action: () => T | Promise<T>): Promise<T> {
    try {
      const result = await action();
      await folder.keep();
      return result;
    } catch (error) {
      if (error instanceof StorageError) throw error;
      if (!(error instanceof FileError)) throw new StorageError("failed", `${path}: ${error}`);
      if (error.name === "ENOENT") throw new StorageError("missing", `${path} does not exist`);
      throw new StorageError("refused", `${path} cannot be used for that`);
    }
  }

  function free(path: string): string {
    if (folder.find(path)) throw new StorageError("exists", `${path} exists already`);
    return path;
  }

  async function version(path: string): Promise<string> {
    await folder.lookAgain(path);
    return folder.find(path)?.version ?? "";
  }

  const files: NotebookFiles = {
    id: folder.id,
    version,
    load: (path) =>
      act(path, async () => ({
        version: await version(path),
        notebook: parseNotebook(await (await folder.read(path)).text(), nameOf(path)),
        notices: [],
      })),
    store: (path, base, notebook) =>
      act(path, async () => {
        const isConflict = ![base, ""].includes(await version(path));
        const target = isConflict ? folder.freePath(path, " (conflict)") : path;
        return { path: target, version: folder.write(target, serializeNotebook(notebook)).version };
      }),
  };
  const notebooks = new OpenNotebooks(files);

  return {
    folderName: manifest.name,
    isStatic: true,

    list: (path) =>
      act(path, () => {
        const entries = folder.children(path).map(entryOf);
        return entries.sort(
          (one, other) => rank(one) - rank(other) || byName(one.name, other.name),
        );
      }),
    open: (path) => notebooks.open(path),
    create: (parent, name = "Untitled.ipynb", notebook = newNotebook()) =>
      act(name, () => {
        const path = folder.freePath(joinPath(parent, name.replace(/(\.ipynb)?$/, ".ipynb")));
        folder.write(path, serializeNotebook(notebook));
        return path;
      }),
    read: (path) => act(path, () => folder.read(path)),
    // A file that the visitor picked could change or go, so its bytes are copied.
    upload: (path, content, overwrite = false) =>
      act(path, async () => {
        const copy = await new Response(content.stream()).blob();
        folder.write(overwrite ? path : free(path), copy);
      }),
    makeFolder: (path) => act(path, () => void folder.write(free(path), null)),
    async rename(from, to) {
      await notebooks.rename(from, to, () => act(from, () => folder.rename(from, free(to))));
    },
    async trash(path) {
      const taken = await act(path, () => folder.take(path));
      return () =>
        act(path, () => {
          free(path);
          for (const [inner, item] of taken) folder.put(inner, item);
        });
    },
    export: async (notebook, format) =>
      format === "ipynb" ? serializeNotebook(notebook) : needsServer("Export as a script"),

    examples: async () => [],
    copyExample: () => needsServer("The gallery"),

    outsideRequests: async () => [],
    permissions: async () => [],
    setPermission: () => needsServer("A permission"),

    kernelHost: ({ directory }) => siteHost(folder, manifest, directory),
  };
}
