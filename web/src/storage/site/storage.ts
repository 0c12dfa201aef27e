// The folder of a site that `tablab export site` wrote.
import { joinPath, nameOf } from "../../workspace/calls";
import { OpenNotebooks } from "../open-notebooks";
import { type Entry, type Reminder, type Storage, StorageError } from "../types";
import { type Item, SiteFolder } from "./folder";
import { SiteHistory } from "./history";
import { siteHost } from "./host";
import { newNotebook, parseNotebook, serializeNotebook } from "./ipynb";
import { loadManifest } from "./manifest";
import { readNotebook, siteNotebooks } from "./notebooks";
import { SiteTrash } from "./trash";

const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const rank = ({ kind }: Entry) => Number(kind !== "folder");
const isNotebook = (path: string) => /\.ipynb$/i.test(path);

function entryOf([path, { content, size, modified }]: [string, Item]): Entry {
  const kind = content === null ? "folder" : isNotebook(path) ? "notebook" : "file";
  return { name: nameOf(path), path, kind, size, modified };
}

function needsServer(what: string): Promise<never> {
  return Promise.reject(new StorageError("refused", `${what} needs tablab on your own computer.`));
}

export async function openSite(): Promise<Storage> {
  const manifest = await loadManifest();
  const folder = await SiteFolder.open(manifest);
  const history = new SiteHistory(folder.records);
  const trash = new SiteTrash(folder, history);
  const notebooks = new OpenNotebooks(siteNotebooks(folder, history, trash));
  const act = folder.act.bind(folder);

  function free(path: string): string {
    if (folder.find(path)) throw new StorageError("exists", `${path} exists already`);
    return path;
  }

  const aboutRepublished = ([path, copy]: [string, string]): Reminder => ({
    title: `A newer ${path} has been published.`,
    body: `Your version of it is kept as ${copy}.`,
    path: isNotebook(copy) ? copy : undefined,
    dismiss: () => act(path, () => folder.forgetSetAside(copy)),
  });

  const storage: Storage = {
    folderName: manifest.name,
    isStatic: true,
    onLoss: () => {},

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
    read: async (path) => folder.contentOf(await act(path, () => folder.require(path))),
    async upload(path, content, overwrite = false) {
      // A file that the visitor picked could change or go, so its bytes are copied.
      const copy = await new Response(content.stream()).blob();
      await act(path, async () => {
        const old = folder.find(overwrite ? path : free(path));
        if (old && isNotebook(path)) {
          const replaced = await readNotebook(folder, path, old).catch(() => null);
          if (replaced) await history.keep(old, replaced, "outside", Date.now());
        }
        folder.write(path, copy);
      });
    },
    makeFolder: (path) => act(path, () => void folder.write(free(path), null)),
    rename: (from, to) => notebooks.follow(act(from, () => folder.rename(from, free(to)))),
    export: async (notebook, format) =>
      format === "ipynb" ? serializeNotebook(notebook) : needsServer("Export as a script"),
    reminders: async () => [
      ...(await act("", () => folder.setAside())).map(aboutRepublished),
      ...(await notebooks.saveLeftDrafts()),
    ],

    trash: {
      add: (path) => notebooks.follow(act(path, () => trash.add(path))),
      list: () =>
        act("The trash", () =>
          [...trash.batches()].map(([batch, { path, trashed, items }]) => {
            const top = items.find(([inner]) => inner === path) ?? items[0];
            return { ...entryOf(top), batch, trashed };
          }),
        ),
      restore: (batch) => notebooks.follow(act("Its folder", () => trash.restore(batch))),
      delete: (batch) => act("The trash", () => trash.delete(batch)),
    },

    history: {
      list: (path) =>
        act(path, () => {
          const versions = history.versions(folder.require(path));
          return versions.map(({ time, reason }) => ({ time, reason })).reverse();
        }),
      read: (path, time) =>
        act(path, async () =>
          parseNotebook(await history.read(folder.require(path), time).text(), "The version"),
        ),
      keep: (path, notebook, reason, time) =>
        act(path, () => history.keep(folder.require(path), notebook, reason, time)),
      forget: (path) => act(path, () => history.forget(folder.require(path))),
    },

    examples: async () => [],
    copyExample: () => needsServer("The gallery"),

    outsideRequests: async () => [],
    permissions: async () => [],
    setPermission: () => needsServer("A permission"),

    kernelHost: ({ directory }) => siteHost(folder, manifest, directory),
  };
  folder.records.onLoss = (error) => storage.onLoss(String(error));
  return storage;
}
