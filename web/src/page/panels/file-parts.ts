// What the file list, the trash and the folder chooser all draw.
import { FileCode, File as FileIcon, FileText, Folder } from "lucide";
import type { Entry } from "../../storage";
import { element, icon } from "../ui/dom";

const KIND_ICONS = { folder: Folder, notebook: FileText, script: FileCode, file: FileIcon };

export const iconOf = ({ kind }: Entry) => icon(KIND_ICONS[kind]);

/** A button for each folder from the top one down to `folder`. */
export function trailSteps(top: string, folder: string, enter: (folder: string) => void) {
  const parts = folder ? folder.split("/") : [];
  return [top, ...parts].map((name, depth) => {
    const path = parts.slice(0, depth).join("/");
    const attributes = { type: "button", "data-folder": path, onclick: () => enter(path) };
    return element("button", attributes, name || "/");
  });
}
