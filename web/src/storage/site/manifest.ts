// What `tablab export site` published (tablab/_server/site.py writes it).
import { type Json, StorageError } from "../types";

export interface Manifest {
  name: string;
  /** Milliseconds since 1970. */
  exported: number;
  folders: string[];
  files: Record<string, { sha256: string; size: number }>;
  catalog: Json;
  packages: Record<string, { about: Json; sha256: string }>;
  index: Record<string, { url: string; hashes: { sha256: string } }[]>;
}

async function download(path: string): Promise<Response> {
  const response = await fetch(path, { cache: "no-cache" }).catch(() => null);
  if (!response) throw new StorageError("offline", "The site cannot be reached.");
  if (!response.ok) throw new StorageError("failed", "The site has changed: reload the page.");
  return response;
}

export const loadManifest = async (): Promise<Manifest> =>
  (await download("tablab-site.json")).json();

export const loadContent = async (sha256: string) =>
  (await download(`content/${sha256}.bin`)).blob();
