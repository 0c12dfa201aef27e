// Edits that have not reached the disk. In case cell code ever reaches IndexedDB, each record is
// sealed with a key from localStorage, which no worker can reach. A page that is closing has no time
// for that, and jots its draft in localStorage itself.
import { createStore, del, get, keys, set } from "idb-keyval";
import type { Notebook } from "./types";
import { withoutOutputs } from "./without-outputs";

export interface Draft {
  /** The version of the file that the edits started from. */
  base: string;
  notebook: Notebook;
  lacksOutputs?: boolean;
  /** The first release wrote neither. */
  path?: string;
  handle?: string;
}

interface Sealed {
  iv: Uint8Array<ArrayBuffer>;
  bytes: ArrayBuffer;
}

const FORMAT = 1;
const KEY_NAME = "tablab-draft-key";
const JOTTED = "tablab-draft:";
/** A page that has jotted its draft may still be closing, and holds its lock until then. */
const CLOSING_MS = 2000;
const store = createStore("tablab", "drafts");
const encode = (text: string) => new TextEncoder().encode(text);

function secret(): string {
  if (!localStorage.getItem(KEY_NAME)) localStorage.setItem(KEY_NAME, crypto.randomUUID());
  return localStorage.getItem(KEY_NAME) ?? "";
}

const digest = (...parts: string[]) =>
  crypto.subtle.digest("SHA-256", encode(JSON.stringify([secret(), ...parts])));

const namePrefix = async (folderId: string, path: string) =>
  `${FORMAT}:${new Uint32Array(await digest(folderId, path)).join("-")}:`;

const sealingKey = async () =>
  crypto.subtle.importKey("raw", await digest("key"), "AES-GCM", false, ["encrypt", "decrypt"]);

async function storedNames(): Promise<string[]> {
  const jotted = Object.keys(localStorage).filter((key) => key.startsWith(JOTTED));
  const sealed = (await keys(store).catch(() => [])).map(String);
  return [...new Set([...jotted.map((key) => key.slice(JOTTED.length)), ...sealed])];
}

/** One open notebook's place for a draft. It is locked, so that no other tab takes it over. */
export class DraftSlot {
  isUsed = false;
  private readonly released = Promise.withResolvers<void>();
  private jots = 0;
  private queue: Promise<unknown> = Promise.resolve();

  private constructor(private readonly name: string) {}

  /** Takes over a draft that a closed tab left for this file. */
  static async claim(folderId: string, path: string): Promise<[DraftSlot, Draft] | null> {
    const prefix = await namePrefix(folderId, path);
    for (const name of await storedNames()) {
      const slot = new DraftSlot(name);
      if (!name.startsWith(prefix) || !(await slot.lock())) continue;
      const draft = await slot.read();
      slot.isUsed = true;
      if (draft) return [slot, draft];
      slot.release();
    }
    return null;
  }

  static async pathsWithDrafts(folderId: string): Promise<string[]> {
    const paths: string[] = [];
    for (const name of await storedNames()) {
      const path = (await new DraftSlot(name).read())?.path;
      if (path && name.startsWith(await namePrefix(folderId, path))) paths.push(path);
    }
    return paths;
  }

  static async empty(folderId: string, path: string): Promise<DraftSlot> {
    const slot = new DraftSlot((await namePrefix(folderId, path)) + crypto.randomUUID());
    await slot.lock();
    return slot;
  }

  write(draft: Draft): Promise<void> {
    const plain = encode(JSON.stringify(draft));
    this.isUsed = true;
    return this.supersede(async () => {
      const iv = crypto.getRandomValues(new Uint8Array(12));
      const bytes = await crypto.subtle.encrypt(this.cipher(iv), await sealingKey(), plain);
      await set(this.name, { iv, bytes } satisfies Sealed, store);
    });
  }

  /** Keeps the draft before it returns, if at least its text fits. */
  jot(draft: Draft): void {
    const text = { ...draft, notebook: withoutOutputs(draft.notebook), lacksOutputs: true };
    for (const version of [draft, text]) {
      try {
        localStorage.setItem(JOTTED + this.name, JSON.stringify(version));
        this.isUsed = true;
        this.jots++;
        return;
      } catch {}
    }
  }

  async clear(): Promise<void> {
    if (!this.isUsed) return;
    this.isUsed = false;
    await this.supersede(() => del(this.name, store).catch(() => {}));
  }

  release(): void {
    this.released.resolve();
  }

  private cipher(iv: Sealed["iv"]): AesGcmParams {
    return { name: "AES-GCM", iv, additionalData: encode(this.name) };
  }

  /** Runs `change` after the earlier ones, and drops a jotted draft that is older than it. */
  private supersede(change: () => Promise<void>): Promise<void> {
    const { jots } = this;
    const result = this.queue.then(change).then(() => {
      if (jots === this.jots) localStorage.removeItem(JOTTED + this.name);
    });
    this.queue = result.catch(() => {});
    return result;
  }

  private async read(): Promise<Draft | null> {
    try {
      const jotted = localStorage.getItem(JOTTED + this.name);
      if (jotted) return JSON.parse(jotted);
      const sealed = await get<Sealed>(this.name, store);
      if (!sealed) return null;
      const key = await sealingKey();
      const plain = await crypto.subtle.decrypt(this.cipher(sealed.iv), key, sealed.bytes);
      return JSON.parse(new TextDecoder().decode(plain));
    } catch {
      return null;
    }
  }

  private lock(): Promise<boolean> {
    const isJotted = localStorage.getItem(JOTTED + this.name) !== null;
    const patience = isJotted ? { signal: AbortSignal.timeout(CLOSING_MS) } : { ifAvailable: true };
    return new Promise((resolve) => {
      const hold = (lock: Lock | null) => {
        resolve(lock !== null);
        return lock && this.released.promise;
      };
      navigator.locks.request(this.name, patience, hold).catch(() => resolve(false));
    });
  }
}
