// Everything that the user can ask for. The menus, the palette and the keys all come from here.
import { download } from "../../shared/download";
import type { CodeCell } from "../notebook/code-cell";
import { plainText } from "../outputs/text";
import { preference, setPreference } from "../ui/preferences";
import { toggleTheme } from "./header";
import { type Command, PREFIX_KEY } from "./keyboard";
import { openPalette, showShortcuts } from "./palette";
import { folderOf } from "./paths";
import type { Workbench } from "./workbench";

/** Null is a separator. */
export type CommandGroups = Record<string, (Command | null)[]>;

/** The groups that each menu of the top bar shows. */
export const MENUS = {
  File: ["File"],
  Edit: ["Edit"],
  Cell: ["Cell", "Output"],
  Run: ["Run"],
  View: ["View"],
};

/** The menu that a cell itself offers. */
export const CELL_MENU = [
  "Run all above",
  "Run this and all below",
  null,
  "Cut cells",
  "Copy cells",
  "Paste cells below",
  "Duplicate cells",
  "Delete cells",
  null,
  "Change to code",
  "Change to text",
  "Split at the cursor",
  "Merge cells",
  "Fold or unfold code",
  "Toggle the parameters tag",
];

function fileCommands(workbench: Workbench): (Command | null)[] {
  const { file, storage } = workbench;
  const exportHtml = async () => {
    const { notebookAsHtml } = await import("./export-html");
    download(`${file.stem}.html`, await notebookAsHtml(workbench.notebook, file.stem));
  };
  return [
    {
      label: "New notebook",
      run: async () => workbench.open(await storage.create(folderOf(file.path))),
    },
    { label: "Open…", run: () => workbench.sidebar.show("Files") },
    null,
    { label: "Save", keys: ["Mod-s"], scope: "page", run: () => file.save() },
    { label: "Save a copy", run: async () => workbench.open(await file.saveCopy()) },
    { label: "Rename…", run: () => file.rename() },
    { label: "Version history", run: () => workbench.sidebar.show("History") },
    null,
    { label: "Download as .ipynb", run: () => file.download("ipynb") },
    { label: "Export as .py", run: () => file.download("py") },
    { label: "Export as HTML", run: exportHtml },
  ];
}

function editCommands({ notebook, actions, findBar }: Workbench): (Command | null)[] {
  return [
    { label: "Undo cell change", keys: ["z", "Mod-z"], run: () => notebook.undo() },
    {
      label: "Redo cell change",
      keys: ["Shift-z", "Mod-Shift-z", "Mod-y"],
      run: () => notebook.redo(),
    },
    null,
    { label: "Insert cell above", keys: ["a"], run: () => actions.insert(actions.start) },
    { label: "Insert cell below", keys: ["b"], run: () => actions.insert(actions.end) },
    { label: "Cut cells", keys: ["x"], once: true, run: () => actions.cut() },
    { label: "Copy cells", keys: ["c"], run: () => actions.copy() },
    { label: "Paste cells below", keys: ["v"], run: () => actions.paste(actions.end) },
    { label: "Paste cells above", keys: ["Shift-v"], run: () => actions.paste(actions.start) },
    { label: "Delete cells", keys: ["d d", "Mod-m d"], run: () => actions.delete() },
    { label: "Restore deleted cells", run: () => actions.restoreDeleted() },
    null,
    { label: "Move cells up", keys: ["Mod-Shift-ArrowUp", "Mod-m k"], run: () => actions.move(-1) },
    {
      label: "Move cells down",
      keys: ["Mod-Shift-ArrowDown", "Mod-m j"],
      run: () => actions.move(1),
    },
    null,
    {
      label: "Find and replace…",
      keys: ["Mod-f", "Mod-h"],
      scope: "page",
      // Pressed again, the key is the browser's, whose search also sees outputs.
      takesKey: () => !findBar.element.contains(document.activeElement),
      run: () => findBar.open(),
    },
  ];
}

function outputCommands({ notebook, actions }: Workbench): Command[] {
  const cells = () => notebook.codeCells(actions.cells);
  const each = (action: (cell: CodeCell) => void) => () => cells().forEach(action);
  const text = () => cells().flatMap((cell) => cell.outputs.stored.map(plainText));
  return [
    { label: "Copy output as text", run: () => navigator.clipboard.writeText(text().join("")) },
    { label: "Fold or unfold output", keys: ["o"], run: each((cell) => cell.toggleOutputs()) },
    {
      label: "Toggle output scrolling",
      keys: ["Shift-o"],
      run: each((cell) => cell.toggleScrolling()),
    },
    { label: "Clear output", run: () => actions.clearOutputs(actions.cells) },
  ];
}

function cellCommands({ notebook, actions }: Workbench): (Command | null)[] {
  const toggleCode = () => {
    for (const cell of notebook.codeCells(notebook.selected)) cell.toggleCode();
  };
  return [
    { label: "Change to code", keys: ["y"], run: () => actions.changeType("code") },
    { label: "Change to text", keys: ["m"], run: () => actions.changeType("markdown") },
    { label: "Change to raw", keys: ["r"], run: () => actions.changeType("raw") },
    null,
    {
      label: "Split at the cursor",
      keys: ["Mod-Shift-Minus", "Mod-m -"],
      scope: "cells",
      run: () => actions.split(),
    },
    { label: "Merge cells", keys: ["Shift-m"], once: true, run: () => actions.merge() },
    { label: "Duplicate cells", run: () => actions.duplicate() },
    null,
    { label: "Fold or unfold code", run: toggleCode },
    { label: "Toggle the parameters tag", run: () => actions.toggleTag("parameters") },
  ];
}

function runCommands({ notebook, actions, kernel }: Workbench): (Command | null)[] {
  const runAll = () => notebook.runCells(notebook.cells);
  return [
    {
      label: "Run and advance",
      keys: ["Shift-Enter"],
      scope: "cells",
      run: () => actions.runAndAdvance(),
    },
    {
      label: "Run in place",
      keys: ["Mod-Enter"],
      scope: "cells",
      run: () => actions.run(),
    },
    {
      label: "Run and insert below",
      keys: ["Alt-Enter"],
      scope: "cells",
      run: () => actions.runAndInsert(),
    },
    {
      label: "Run the selection or line",
      keys: ["Mod-Shift-Enter"],
      scope: "cells",
      run: () => actions.runSelection(),
    },
    null,
    { label: "Run all", keys: ["Mod-F9"], scope: "page", run: runAll },
    {
      label: "Run all above",
      keys: ["Mod-F8"],
      scope: "page",
      run: () => notebook.runCells(notebook.cells.slice(0, actions.start)),
    },
    {
      label: "Run this and all below",
      keys: ["Mod-F10"],
      scope: "page",
      run: () => notebook.runCells(notebook.cells.slice(actions.start)),
    },
    null,
    { label: "Stop", keys: ["i i", "Mod-m i"], run: () => notebook.queue.stop() },
    { label: "Restart…", keys: ["0 0", "Mod-m ."], run: () => kernel.confirmRestart() },
    { label: "Restart and run all…", run: async () => (await kernel.confirmRestart()) && runAll() },
    null,
    { label: "Clear all outputs", run: () => actions.clearOutputs(notebook.cells) },
  ];
}

function viewCommands(workbench: Workbench): (Command | null)[] {
  const { sidebar } = workbench;
  const toggleNumbers = () =>
    setPreference("lineNumbers", preference("lineNumbers") === "on" ? "off" : "on");
  const toggleWidth = () =>
    setPreference("width", preference("width") === "wide" ? "normal" : "wide");
  return [
    {
      label: "Command palette…",
      keys: ["Mod-k", "Mod-Shift-p", "p"],
      scope: "page",
      run: () => openPalette(workbench.commands),
    },
    { label: "Keyboard shortcuts", keys: ["h", "?"], run: () => showShortcuts(workbench.groups) },
    null,
    ...sidebar.names.map((name) => ({
      label: `Show ${name.toLowerCase()}`,
      run: () => sidebar.show(name),
    })),
    null,
    { label: "Toggle line numbers", keys: ["Shift-l", "l"], run: toggleNumbers },
    { label: "Toggle wide cells", run: toggleWidth },
    { label: "Toggle dark theme", run: toggleTheme },
    { label: "Follow the system theme", run: () => setPreference("theme", "system") },
  ];
}

function selectionCommands({ notebook, actions }: Workbench): Command[] {
  const last = () => notebook.cells[notebook.cells.length - 1];
  const goToRunning = () => notebook.queue.running && notebook.select(notebook.queue.running);
  return [
    { label: "Edit the cell", keys: ["Enter"], run: () => notebook.active.edit() },
    {
      label: "Enter command mode",
      keys: [PREFIX_KEY],
      scope: "cells",
      run: () => notebook.active.element.focus({ preventScroll: true }),
    },
    { label: "Select the cell above", keys: ["ArrowUp", "k"], run: () => notebook.step(-1) },
    { label: "Select the cell below", keys: ["ArrowDown", "j"], run: () => notebook.step(1) },
    {
      label: "Extend the selection up",
      keys: ["Shift-ArrowUp", "Shift-k"],
      run: () => notebook.step(-1, true),
    },
    {
      label: "Extend the selection down",
      keys: ["Shift-ArrowDown", "Shift-j"],
      run: () => notebook.step(1, true),
    },
    {
      label: "Select the first cell",
      keys: ["Home"],
      run: () => notebook.select(notebook.cells[0]),
    },
    { label: "Select the last cell", keys: ["End"], run: () => notebook.select(last()) },
    {
      label: "Select all cells",
      keys: ["Mod-a"],
      run: () => notebook.select(notebook.cells[0], last()),
    },
    {
      label: "Fold the section",
      keys: ["ArrowLeft"],
      run: () => notebook.sections.setFolded(notebook.active, true),
    },
    {
      label: "Unfold the section",
      keys: ["ArrowRight"],
      run: () => notebook.sections.setFolded(notebook.active, false),
    },
    { label: "Go to the running cell", run: goToRunning },
    ...[1, 2, 3, 4, 5, 6].map((level) => ({
      label: `Change to heading ${level}`,
      keys: [String(level)],
      run: () => actions.makeHeading(level),
    })),
  ];
}

export function commandGroups(workbench: Workbench): CommandGroups {
  return {
    Run: runCommands(workbench),
    Edit: editCommands(workbench),
    Cell: cellCommands(workbench),
    Output: outputCommands(workbench),
    File: fileCommands(workbench),
    View: viewCommands(workbench),
    Selection: selectionCommands(workbench),
  };
}
