// Relays the kernel's calls for files, packages and downloads to the server, under the kernel's own
// token. The server decides what is allowed; this side only puts its questions to the user.
import type { Host, HostMethod, HostReply } from "../session/host-calls";
import { WORKSPACE_CALLS } from "../workspace/calls";
import { request } from "./requests";
import { type KernelHostOptions, type PermissionRequest, StorageError } from "./types";

export function serverHost({ directory, ask }: KernelHostOptions): Host {
  async function grant(wanted: PermissionRequest, signal: AbortSignal): Promise<boolean> {
    if (!(await ask?.(wanted, signal))) return false;
    await request("PUT", "permissions", { kind: wanted.kind, target: wanted.target });
    return !signal.aborted;
  }

  const relay =
    (call: string): HostMethod =>
    async (args, data, signal) => {
      const query = { arguments: JSON.stringify(args) };
      const body = data && new Blob([data]);
      for (;;) {
        try {
          return await readReply(await request("POST", `kernel/${call}`, query, body, "kernel"));
        } catch (error) {
          const wanted = error instanceof StorageError && error.details.permission;
          if (!wanted || !(await grant(wanted, signal))) throw error;
        }
      }
    };

  return {
    ...Object.fromEntries(WORKSPACE_CALLS.map((call) => [call, relay(call)])),
    "files.directory": async () => ({ value: directory }),
  };
}

async function readReply(response: Response): Promise<HostReply> {
  const value = JSON.parse(response.headers.get("Tablab-Value") ?? "null");
  return { value, data: new Uint8Array(await response.arrayBuffer()) };
}
