// Edits that have not reached the disk. Cell code can read and write IndexedDB, so each record is
// sealed with a key from localStorage, which no worker can reach.
import { createStore, del, entries, set } from "idb-keyval";
import type { Notebook } from "./types";

export interface Draft {
  /** The version of the file that the edits started from. */
  base: string;
  notebook: Notebook;
}

interface Sealed {
  iv: Uint8Array<ArrayBuffer>;
  bytes: ArrayBuffer;
}

const FORMAT = 1;
const KEY_NAME = "tablab-draft-key";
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

/** One open notebook's place for a draft. It is locked, so that no other tab takes it over. */
export class DraftSlot {
  private readonly released = Promise.withResolvers<void>();

  private constructor(private readonly name: string) {}

  /** Takes over a draft that a closed tab left for this file, or else a new place. */
  static async claim(folderId: string, path: string): Promise<[DraftSlot, Draft | null]> {
    const prefix = await namePrefix(folderId, path);
    for (const [name, sealed] of await entries<string, Sealed>(store).catch(() => [])) {
      if (!String(name).startsWith(prefix)) continue;
      const slot = new DraftSlot(name);
      const draft = await slot.unseal(sealed);
      if (draft && (await slot.lock())) return [slot, draft];
    }
    return [await DraftSlot.empty(folderId, path), null];
  }

  static async empty(folderId: string, path: string): Promise<DraftSlot> {
    const slot = new DraftSlot((await namePrefix(folderId, path)) + crypto.randomUUID());
    await slot.lock();
    return slot;
  }

  async write(draft: Draft): Promise<void> {
    const plain = encode(JSON.stringify(draft));
    const iv = crypto.getRandomValues(new Uint8Array(12));
    const bytes = await crypto.subtle.encrypt(this.cipher(iv), await sealingKey(), plain);
    await set(this.name, { iv, bytes } satisfies Sealed, store);
  }

  async clear(): Promise<void> {
    await del(this.name, store).catch(() => {});
  }

  release(): void {
    this.released.resolve();
  }

  private cipher(iv: Sealed["iv"]): AesGcmParams {
    return { name: "AES-GCM", iv, additionalData: encode(this.name) };
  }

  private async unseal(sealed: Sealed): Promise<Draft | null> {
    try {
      const key = await sealingKey();
      const plain = await crypto.subtle.decrypt(this.cipher(sealed.iv), key, sealed.bytes);
      return JSON.parse(new TextDecoder().decode(plain));
    } catch {
      return null;
    }
  }

  private lock(): Promise<boolean> {
    return new Promise((resolve) => {
      void navigator.locks.request(this.name, { ifAvailable: true }, (lock) => {
        resolve(lock !== null);
        return lock && this.released.promise;
      });
    });
  }
}
