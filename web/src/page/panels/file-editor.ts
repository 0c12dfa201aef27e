// Edits a small text file, such as a configuration, in a dialog.
import { EditorState } from "@codemirror/state";
import { EditorView, keymap } from "@codemirror/view";
import { type Storage, StorageError } from "../../storage";
import { createEditorState } from "../editor/editor";
import { nameOf } from "../shell/paths";
import { openDialog } from "../ui/dialog";
import { box, button, element } from "../ui/dom";
import { messageOf } from "../ui/format";

/** It keeps a byte-order mark, and refuses what is not UTF-8, which a save would damage. */
async function readExactly(storage: Storage, path: string): Promise<string> {
  const bytes = await (await storage.read(path)).arrayBuffer();
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new Error(`${nameOf(path)} is not UTF-8 text.`);
  }
}

export async function editFile(storage: Storage, path: string): Promise<void> {
  const original = await readExactly(storage, path);
  let onDisk: string | null = original;
  const problem = element("p", { role: "alert" });
  const text = () => editor.state.sliceDoc();

  async function save(): Promise<void> {
    const [known, edited] = [onDisk, text()];
    onDisk = await readExactly(storage, path).catch((error) => {
      if (error instanceof StorageError && error.name !== "missing") throw error;
      return null;
    });
    if (onDisk !== known) {
      throw new Error("The file has changed on disk, or is gone. Save again to write it anyway.");
    }
    await storage.upload(path, new Blob([edited]), true);
    onDisk = edited;
    if (text() === edited) dialog.close();
  }
  const trySave = () => {
    save().catch((error) => problem.replaceChildren(messageOf(error)));
    return true;
  };
  const mayClose = () => {
    if (text() === original) return true;
    problem.textContent = "Save your edits, or discard them.";
    return false;
  };

  const editor = new EditorView({
    state: createEditorState({
      text: original,
      name: nameOf(path),
      language: path.endsWith(".md") ? "markdown" : "text",
      extensions: [
        /(?<!\r)\n|\r(?!\n)/.test(original) || !original.includes("\r\n")
          ? []
          : EditorState.lineSeparator.of("\r\n"),
        keymap.of([{ key: "Mod-s", run: trySave }]),
      ],
      onChange: () => problem.replaceChildren(),
    }),
  });
  const actions = box(
    "dialog-actions",
    problem,
    button("Discard", () => dialog.close()),
    button("Save", trySave, "primary"),
  );
  const dialog = openDialog("wide", nameOf(path), box("file-editor", editor.dom), actions);
  const open = new AbortController();
  const guard = (event: Event) => mayClose() || event.preventDefault();
  dialog.addEventListener("cancel", guard);
  // A second Escape in a row cannot be refused through "cancel".
  dialog.addEventListener("keydown", (event) => event.key === "Escape" && guard(event));
  addEventListener("beforeunload", guard, { signal: open.signal });
  editor.focus();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  open.abort();
  editor.destroy();
}
