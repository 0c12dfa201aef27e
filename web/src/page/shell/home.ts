// The first screen: start a notebook, pick up a recent one, or copy an example.
import { FileText, Plus, Sparkles } from "lucide";
import type { Entry, Storage } from "../../storage";
import { exampleCards } from "../panels/examples";
import { FilesPanel } from "../panels/files";
import { box, button, element, icon, label } from "../ui/dom";
import { formatMoment } from "../ui/format";
import { attempt, noticeArea } from "../ui/notices";
import { findAdapter, warnOfAdapter } from "./adapters";
import { header } from "./header";
import { goTo, showReminders } from "./navigation";

const MOST_RECENT = 6;

function recentList(entries: Entry[], open: (path: string) => void): HTMLElement {
  const rows = entries.map(({ name, path, modified }) => {
    const time = formatMoment(modified);
    const attributes = { class: "recent", onclick: () => open(path) };
    return element("button", attributes, icon(FileText), label("name", name), label("muted", time));
  });
  return element("section", {}, element("h2", {}, "Recent"), ...rows);
}

export async function showHome(storage: Storage): Promise<void> {
  const [entries, examples] = await Promise.all([storage.list(""), storage.examples()]);
  const recent = entries
    .filter((entry) => entry.kind === "notebook")
    .sort((a, b) => b.modified - a.modified)
    .slice(0, MOST_RECENT);
  const open = (path: string) => goTo(path, files.uploads.isBusy);
  const files: FilesPanel = new FilesPanel(storage, "", open);
  const copy = (name: string) =>
    attempt("Copying the example", async () => open(await storage.copyExample(name, "")));
  const create = () => attempt("Creating a notebook", async () => open(await storage.create("")));
  const isWelcome = ({ name }: { name: string }) => name === "welcome.ipynb";
  const tour = entries.some(isWelcome) ? undefined : examples.find(isWelcome);
  const home = box(
    "home",
    element("h1", {}, "Your GPU, in a notebook"),
    element(
      "p",
      {},
      "PyTorch, NumPy and simulations run in this tab. Your code and data stay on this computer.",
    ),
    box(
      "home-actions",
      tour && button("Open the welcome notebook", () => copy(tour.name), "primary", Sparkles),
      button("New notebook", create, tour ? "" : "primary", Plus),
    ),
    recent.length > 0 && recentList(recent, open),
    examples.length > 0 &&
      element("section", {}, element("h2", {}, "Examples"), exampleCards(examples, copy)),
  );
  document.title = `${storage.folderName} – tablab`;
  document.body.replaceChildren(
    header(null, label("brand", "tablab"), label("spacer")),
    box(
      "workspace",
      element(
        "aside",
        { class: "panel", "aria-label": "Files" },
        element("h2", {}, "Files"),
        files.element,
      ),
      element("main", {}, noticeArea, box("scroller", home)),
    ),
  );
  addEventListener("focus", () => attempt("Listing the folder", () => files.refresh()));
  void files.refresh();
  void attempt("Looking for unsaved edits", () => showReminders(storage, open));
  void findAdapter("high-performance").then(warnOfAdapter);
}
