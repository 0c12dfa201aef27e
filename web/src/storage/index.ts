import { connectToServer } from "./server-storage";
import type { Storage } from "./types";

export * from "./types";

export function connectStorage(): Promise<Storage> {
  return connectToServer();
}
