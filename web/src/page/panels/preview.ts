// A look at a file that is no notebook: a picture, a recording or the start of a text.
import type { Storage } from "../../storage";
import { highlighted } from "../editor/highlight";
import { nameOf } from "../shell/paths";
import { download, toDataUrl, withMediaType } from "../ui/blobs";
import { openDialog } from "../ui/dialog";
import { box, button, element } from "../ui/dom";
import { formatBytes } from "../ui/format";
import { attempt } from "../ui/notices";

const LARGEST_FILE = 64 * 2 ** 20;
const LONGEST_TEXT = 100_000;

function hint(text: string): HTMLElement {
  return element("p", { class: "hint" }, text);
}

async function contentOf(file: Blob, name: string): Promise<HTMLElement[]> {
  const [kind] = file.type.split("/");
  if (kind === "image") return [element("img", { src: await toDataUrl(file), alt: name })];
  if (kind === "audio" || kind === "video")
    return [element(kind, { src: await toDataUrl(file), controls: true })];
  const text = await file.slice(0, LONGEST_TEXT).text();
  if (text.includes("\0")) return [hint(`This is a binary file of ${formatBytes(file.size)}.`)];
  const block = element("pre", { tabindex: 0 }, highlighted(text, name.split(".").pop() ?? ""));
  return file.size > LONGEST_TEXT
    ? [block, hint(`This is the start of ${formatBytes(file.size)}.`)]
    : [block];
}

export async function previewFile(storage: Storage, path: string, size = 0): Promise<void> {
  const name = nameOf(path);
  const content =
    size > LARGEST_FILE
      ? [hint(`At ${formatBytes(size)}, this file is too large to preview.`)]
      : await contentOf(withMediaType(await storage.read(path), path), name);
  const save = () => attempt("Downloading", async () => download(name, await storage.read(path)));
  const actions = box(
    "dialog-actions",
    button("Download", save),
    button("Close", () => dialog.close(), "primary"),
  );
  const dialog = openDialog("wide preview", name, ...content, actions);
}
