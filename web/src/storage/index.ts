import { connectToServer } from "./server-storage";
import type { Storage } from "./types";

export * from "./types";

/** `tablab export site` adds this tag to the page. */
export const isStaticSite = document.querySelector('meta[name="tablab-site"]') !== null;

export async function connectStorage(): Promise<Storage> {
  return isStaticSite ? (await import("./site/storage")).openSite() : connectToServer();
}
