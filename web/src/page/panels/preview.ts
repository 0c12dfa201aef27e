// A look at a file that is no notebook: a picture, a recording, a table or the start of a text.
import { download } from "../../shared/download";
import type { Storage } from "../../storage";
import { highlighted } from "../editor/highlight";
import { nameOf } from "../shell/paths";
import { toDataUrl, withMediaType } from "../ui/blobs";
import { openDialog } from "../ui/dialog";
import { box, button, element } from "../ui/dom";
import { formatBytes } from "../ui/format";
import { attempt } from "../ui/notices";
import { editFile } from "./file-editor";
import { MOST_ROWS, previewTable } from "./table-preview";

const LARGEST_FILE = 64 * 2 ** 20;
const LONGEST_TEXT = 100_000;

interface Content {
  nodes: HTMLElement[];
  isEditable: boolean;
}

function hint(text: string): HTMLElement {
  return element("p", { class: "hint" }, text);
}

function only(node: HTMLElement): Content {
  return { nodes: [node], isEditable: false };
}

async function contentOf(file: Blob, name: string): Promise<Content> {
  const [kind] = file.type.split("/");
  if (kind === "image") return only(element("img", { src: await toDataUrl(file), alt: name }));
  if (kind === "audio" || kind === "video")
    return only(element(kind, { src: await toDataUrl(file), controls: true }));
  const text = await file.slice(0, LONGEST_TEXT).text();
  if (text.includes("\0")) return only(hint(`This is a binary file of ${formatBytes(file.size)}.`));
  const extension = name.toLowerCase().split(".").pop() ?? "";
  const isCut = file.size > LONGEST_TEXT;
  const wholeLines = isCut ? text.slice(0, text.lastIndexOf("\n") + 1) : text;
  const table = previewTable(wholeLines, name);
  const block = table
    ? element("div", { class: "table-preview", tabindex: 0 }, table)
    : element("pre", { tabindex: 0 }, highlighted(text, extension));
  const hasMore = isCut || (table && table.rows.length > MOST_ROWS);
  return {
    nodes: hasMore ? [block, hint(`This is the start of ${formatBytes(file.size)}.`)] : [block],
    isEditable: !isCut,
  };
}

/** Settles when the preview, and any editing that began in it, has ended. */
export async function previewFile(storage: Storage, path: string, size = 0): Promise<void> {
  const name = nameOf(path);
  const { nodes, isEditable } =
    size > LARGEST_FILE
      ? only(hint(`At ${formatBytes(size)}, this file is too large to preview.`))
      : await contentOf(withMediaType(await storage.read(path), path), name);
  const save = () => attempt("Downloading", async () => download(name, await storage.read(path)));
  const actions = box(
    "dialog-actions",
    isEditable && button("Edit", () => dialog.close("edit")),
    button("Download", save),
    button("Close", () => dialog.close(), "primary"),
  );
  const dialog = openDialog("wide preview", name, ...nodes, actions);
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  if (dialog.returnValue === "edit") await editFile(storage, path);
}
