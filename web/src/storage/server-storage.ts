// The folder that the tablab server has open.
import { type NotebookFiles, OpenNotebooks } from "./autosave";
import { jsonBody, keepCredentials, request, requestJson } from "./requests";
import { serverHost } from "./server-host";
import type { Storage } from "./types";

interface FolderInfo {
  id: string;
  name: string;
  kernelToken: string;
  secret: string;
}

export async function connectToServer(): Promise<Storage> {
  const info = await requestJson<FolderInfo>("GET", "folder");
  keepCredentials(info.kernelToken, info.secret);
  const files: NotebookFiles = {
    id: info.id,
    load: (path) => requestJson("GET", "notebook", { path }),
    store: (path, base, notebook) =>
      requestJson("PUT", "notebook", { path, base }, jsonBody(notebook)),
    version: (path) => requestJson("GET", "notebook/version", { path }),
  };
  const notebooks = new OpenNotebooks(files);

  return {
    folderName: info.name,
    isStatic: false,

    list: (path) => requestJson("GET", "entries", { path }),
    open: (path) => notebooks.open(path),
    create: (folder, name = "Untitled.ipynb", notebook) =>
      requestJson("POST", "notebook", { folder, name }, notebook && jsonBody(notebook)),
    read: async (path) => (await request("GET", "file", { path })).blob(),
    async upload(path, content, overwrite = false) {
      await request("PUT", "file", { path, overwrite: String(overwrite) }, content);
    },
    async makeFolder(path) {
      await request("POST", "entries", { path });
    },
    async rename(from, to) {
      await notebooks.rename(from, to, () => request("POST", "rename", { from, to }));
    },
    async trash(path) {
      const batch = await requestJson<string>("POST", "trash", { path });
      return async () => void (await request("POST", "trash/restore", { path, batch }));
    },
    export: async (notebook, format) =>
      (await request("POST", "notebook/export", { format }, jsonBody(notebook))).blob(),

    examples: () => requestJson("GET", "examples"),
    copyExample: (name, folder) => requestJson("POST", "examples", { name, folder }),

    outsideRequests: () => requestJson("GET", "outside-requests"),
    permissions: () => requestJson("GET", "permissions"),
    async setPermission({ kind, target }, allowed) {
      await request(allowed ? "PUT" : "DELETE", "permissions", { kind, target });
    },

    kernelHost: serverHost,
  };
}
