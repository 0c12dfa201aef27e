// The folder that the tablab server has open.
import type { NotebookFiles } from "./autosave";
import { OpenNotebooks } from "./open-notebooks";
import { jsonBody, keepCredentials, request, requestJson } from "./requests";
import { serverHost } from "./server-host";
import type { Notebook, Storage } from "./types";

interface FolderInfo {
  id: string;
  name: string;
  kernelToken: string;
  secret: string;
}

type Loaded = { version: string; notebook: Notebook; notices: string[] };
type Stored = { version: string; path: string; original?: string };

export async function connectToServer(): Promise<Storage> {
  const info = await requestJson<FolderInfo>("GET", "folder");
  keepCredentials(info.kernelToken, info.secret);
  const files: NotebookFiles = {
    id: info.id,
    keeper: "The tablab server",
    async load(path) {
      const handle = crypto.randomUUID();
      const loaded = await requestJson<Loaded>("GET", "notebook", { path, handle });
      return { ...loaded, path, handle };
    },
    async store({ path, version: base, handle: known }, notebook) {
      const handle = known || crypto.randomUUID();
      const query = { path, base, handle };
      const saved = await requestJson<Stored>("PUT", "notebook", query, jsonBody(notebook));
      return { ...saved, handle };
    },
    locate: ({ path, handle }) => requestJson("GET", "notebook/version", { path, handle }),
  };
  const notebooks = new OpenNotebooks(files);

  return {
    folderName: info.name,
    isStatic: false,
    onLoss: () => {},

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
      await notebooks.follow(request("POST", "rename", { from, to }));
    },
    export: async (notebook, format) =>
      (await request("POST", "notebook/export", { format }, jsonBody(notebook))).blob(),
    reminders: () => notebooks.saveLeftDrafts(),

    trash: {
      add: (path) => notebooks.follow(requestJson("POST", "trash", { path })),
      list: () => requestJson("GET", "trash"),
      restore: (batch) => notebooks.follow(requestJson("POST", "trash/restore", { batch })),
      delete: (batch) => requestJson("DELETE", "trash", { batch }),
    },

    history: {
      list: (path) => requestJson("GET", "history", { path }),
      read: (path, time) => requestJson("GET", "history/version", { path, time: String(time) }),
      keep: (path, notebook, reason, time) =>
        requestJson("POST", "history", { path, reason, time: String(time) }, jsonBody(notebook)),
      forget: (path) => requestJson("DELETE", "history", { path }),
    },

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
