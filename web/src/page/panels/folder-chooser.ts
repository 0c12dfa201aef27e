// Asks where files should go.
import type { Entry, Storage } from "../../storage";
import { openDialog } from "../ui/dialog";
import { box, button, element, fill, label } from "../ui/dom";
import { messageOf } from "../ui/format";
import { iconOf, trailSteps } from "./file-parts";

/** Null if the user backs out. */
export async function chooseFolder(
  storage: Storage,
  title: string,
  start: string,
  moving: string[],
): Promise<string | null> {
  let current = start;
  const [trail, list] = [box("trail"), box("folder-choices")];
  const hint = (text: string) => element("p", { class: "hint" }, text);
  const drawRow = (entry: Entry) => {
    const attributes = { class: "file-name", onclick: () => enter(entry.path) };
    return box("file-row", element("button", attributes, iconOf(entry), label("name", entry.name)));
  };

  async function enter(folder: string): Promise<void> {
    try {
      const entries = await storage.list(folder);
      const folders = entries.filter((e) => e.kind === "folder" && !moving.includes(e.path));
      const steps = trailSteps(storage.folderName, folder, enter);
      current = folder;
      confirm.disabled = folder === start;
      fill(trail, ...steps);
      fill(list, ...folders.map(drawRow), folders.length === 0 && hint("No folders in here."));
      steps.at(-1)?.focus();
    } catch (error) {
      fill(list, hint(messageOf(error)));
    }
  }

  const confirm = button("Move here", () => dialog.close("chosen"), "primary");
  const cancel = button("Cancel", () => dialog.close());
  const dialog = openDialog("", title, trail, list, box("dialog-actions", cancel, confirm));
  void enter(start);
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  return dialog.returnValue === "chosen" ? current : null;
}
