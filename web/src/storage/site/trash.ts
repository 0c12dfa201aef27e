// A static site's trash. What was published can be restored however it was deleted.
import { isWithin, parentOf } from "../../workspace/calls";
import { StorageError } from "../types";
import type { Item, SiteFolder } from "./folder";
import type { SiteHistory } from "./history";

export interface Batch {
  path: string;
  /** Undefined for published files that are simply missing. */
  trashed?: number;
  /** The file, or the folder and then what it held. */
  items: [string, Item][];
}

const PREFIX = "/trash/";

export class SiteTrash {
  constructor(
    private readonly folder: SiteFolder,
    private readonly history: SiteHistory,
  ) {}

  add(path: string): string {
    const name = crypto.randomUUID();
    const batch: Batch = { path, trashed: Date.now(), items: this.folder.take(path) };
    this.folder.records.set(PREFIX + name, batch);
    return name;
  }

  batches(): Map<string, Batch> {
    const batches = new Map(this.folder.records.below<Batch>(PREFIX));
    const trashed = [...batches.values()].flatMap(({ items }) => items);
    const missing = this.folder.missingPublished(trashed.map(([, item]) => item));
    const paths = new Set(missing.map(([path]) => path));
    for (const path of [...paths].filter((path) => !paths.has(parentOf(path)))) {
      const items = missing.filter(([inner]) => isWithin(inner, path));
      batches.set(`published/${path}`, { path, items });
    }
    return batches;
  }

  holds(identity: string): boolean {
    const batches = this.folder.records.below<Batch>(PREFIX);
    return batches.some(([, { items }]) => items.some(([, item]) => item.identity === identity));
  }

  restore(name: string): string {
    const { path, items } = this.require(name);
    const target = this.folder.freePath(path);
    this.folder.makeParents(target);
    for (const [inner, item] of items) {
      this.folder.put(target + inner.slice(path.length), this.folder.current(item));
    }
    this.folder.records.set(PREFIX + name, undefined);
    return target;
  }

  delete(name: string): void {
    for (const [, item] of this.require(name).items) this.history.forget(item);
    this.folder.records.set(PREFIX + name, undefined);
  }

  private require(name: string): Batch {
    const batch = this.batches().get(name);
    if (!batch) throw new StorageError("missing", "that is no longer in the trash");
    return batch;
  }
}
