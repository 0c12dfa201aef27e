// The page's entry. It starts the kernel first, and loads the editor while Python boots.
import "./styles/index.css";
import { KernelFolder } from "../session/kernel-folder";
import { Session } from "../session/session";
import { connectStorage, type Storage } from "../storage";
import { serveOwnWindow } from "./shell/own-window";
import { folderOf, notebookInAddress } from "./shell/paths";
import { askPermission } from "./shell/permissions";
import { element } from "./ui/dom";
import { messageOf } from "./ui/format";
import { noticeArea, showNotice } from "./ui/notices";
import { applyPreferences, preference } from "./ui/preferences";

async function openNotebook(storage: Storage, path: string): Promise<void> {
  const directory = folderOf(path);
  const folder = new KernelFolder(storage.kernelHost({ directory, ask: askPermission }), directory);
  const session = new Session(folder.host, { device: preference("device"), environment: {} });
  try {
    const [file, { Workbench }] = await Promise.all([
      storage.open(path),
      import("./shell/workbench"),
    ]);
    new Workbench(storage, session, file, folder).show();
  } catch (error) {
    session.shutdown();
    showNotice("open", {
      kind: "error",
      title: `${path} cannot be opened.`,
      body: messageOf(error),
    });
    await openHome(storage);
  }
}

async function openHome(storage: Storage): Promise<void> {
  const { showHome } = await import("./shell/home");
  await showHome(storage);
}

async function start(): Promise<void> {
  applyPreferences();
  void serveOwnWindow();
  if (!crossOriginIsolated) {
    throw new Error(
      "The page is not cross-origin isolated, which the kernel needs. Open the link that tablab printed.",
    );
  }
  const storage = await connectStorage();
  storage.onLoss = (cause) =>
    showNotice("loss", { kind: "error", title: "The last files written are lost.", body: cause });
  if (storage.isStatic) {
    showNotice("static", {
      kind: "info",
      title: "This is a published copy.",
      body: "Your changes stay in this browser. Download what you want to keep.",
    });
  }
  const path = notebookInAddress();
  await (path ? openNotebook(storage, path) : openHome(storage));
}

start().catch((error) => {
  showNotice("start", {
    kind: "error",
    title: "tablab cannot start.",
    body: messageOf(error),
    actions: { "Try again": () => location.reload() },
    lasting: true,
  });
  document.body.replaceChildren(element("main", {}, noticeArea));
});

// A link with a fresh token differs only in its fragment, so the browser would not load it anew.
addEventListener("hashchange", () => location.hash.startsWith("#token=") && location.reload());
