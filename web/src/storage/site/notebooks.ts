// Opens and saves a static site's notebooks. A handle is a tab's own name and its file's identity.
import { nameOf } from "../../workspace/calls";
import type { NotebookFiles, Place } from "../autosave";
import { type Notebook, StorageError } from "../types";
import type { Item, SiteFolder } from "./folder";
import type { SiteHistory } from "./history";
import { parseNotebook, serializeNotebook } from "./ipynb";
import type { SiteTrash } from "./trash";

export async function readNotebook(folder: SiteFolder, path: string, item: Item) {
  return parseNotebook(await (await folder.contentOf(item)).text(), nameOf(path));
}

export function siteNotebooks(
  folder: SiteFolder,
  history: SiteHistory,
  trash: SiteTrash,
): NotebookFiles {
  function find({ path, version, handle }: Place): [string, Item] {
    const identity = handle.slice(handle.indexOf(" ") + 1);
    // After a republish, the visitor's version and the new one can share an identity.
    const fit = ([at, item]: [string, Item]) =>
      2 * Number(item.version === version) + Number(at === path);
    const [found] = folder.withIdentity(identity).sort((one, other) => fit(other) - fit(one));
    if (found) return found;
    if (trash.holds(identity))
      throw new StorageError("gone", `${path} has been moved to the trash`);
    const replacement = folder.find(path);
    if (replacement) return [path, replacement];
    throw new StorageError("gone", `${path} has been deleted`);
  }

  async function store(place: Place, notebook: Notebook) {
    const [path, old] = place.version ? find(place) : [place.path, folder.find(place.path)];
    const writer = place.handle.split(" ")[0] || crypto.randomUUID();
    const content = serializeNotebook(notebook);
    const before = old && (await readNotebook(folder, path, old).catch(() => undefined));
    // A tab's own save is no conflict, though it may have closed before it heard of it.
    const isOurs = !old || old.version === place.version || old.writer === writer;
    const isConflict =
      !isOurs && !(before && (await serializeNotebook(before).text()) === (await content.text()));
    const target = isConflict ? folder.freePath(path, " (conflict)") : path;
    const item = isOurs || isConflict ? folder.write(target, content, writer) : old;
    await history.noteSave(item, isConflict ? undefined : before, notebook);
    const saved = { path: target, version: item.version, handle: `${writer} ${item.identity}` };
    return isConflict ? { ...saved, original: path } : saved;
  }

  return {
    id: folder.id,
    keeper: "The browser's storage",
    async load(path) {
      const item = await folder.act(path, () => folder.require(path));
      const notebook = await readNotebook(folder, path, item);
      const handle = `${crypto.randomUUID()} ${item.identity}`;
      return { path, version: item.version, handle, notebook, notices: [] };
    },
    store: (place, notebook) => folder.act(place.path, () => store(place, notebook)),
    locate: (place) =>
      folder.act(place.path, () => {
        const [path, { version }] = find(place);
        return { path, version };
      }),
  };
}
