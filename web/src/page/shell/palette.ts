// The command palette and the list of shortcuts.
import { openDialog } from "../ui/dialog";
import { box, button, element, fill } from "../ui/dom";
import type { CommandGroups } from "./commands";
import { type Command, describeKey, runCommand } from "./keyboard";

const EDITOR_KEYS = {
  "Leave the editor": "Escape",
  "Complete, or indent": "Tab",
  "Explain, or dedent": "Shift-Tab",
  "Comment lines": "Mod-/",
  "Select the next occurrence": "Mod-d",
};

function matching(commands: Command[], query: string): Command[] {
  const text = query.toLowerCase().trim();
  const rank = ({ label }: Command) =>
    label.toLowerCase() === text ? 0 : label.toLowerCase().startsWith(text) ? 1 : 2;
  return commands
    .filter(({ label }) => text.split(/\s+/).every((word) => label.toLowerCase().includes(word)))
    .sort((a, b) => rank(a) - rank(b));
}

export function openPalette(commands: Command[]): void {
  const list = element("div", { id: "palette-list", role: "listbox", "aria-label": "Commands" });
  const input = element("input", {
    role: "combobox",
    placeholder: "Type a command",
    "aria-label": "Command",
    "aria-controls": list.id,
    "aria-expanded": "true",
  });
  const dialog = openDialog("palette", "Command palette", input, list);
  let found = commands;
  let current = 0;
  const choose = (command: Command) => {
    dialog.close();
    runCommand(command);
  };
  const draw = () => {
    const rows = found.map((command, index) =>
      element(
        "div",
        {
          id: `command-${index}`,
          role: "option",
          "aria-selected": String(index === current),
          onclick: () => choose(command),
        },
        command.label,
        command.keys && element("kbd", {}, describeKey(command.keys[0])),
      ),
    );
    fill(list, ...rows);
    input.setAttribute("aria-activedescendant", rows[current]?.id ?? "");
    rows[current]?.scrollIntoView({ block: "nearest" });
  };
  input.oninput = () => {
    [found, current] = [matching(commands, input.value), 0];
    draw();
  };
  input.onkeydown = (event) => {
    const distance = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (distance === undefined || found.length === 0) return;
    event.preventDefault();
    current = (current + distance + found.length) % found.length;
    if (distance) draw();
    else choose(found[current]);
  };
  draw();
}

export function showShortcuts(groups: CommandGroups): void {
  const section = (title: string, rows: [string, string][]) =>
    element(
      "section",
      {},
      element("h3", {}, title),
      ...rows.map(([name, key]) => box("shortcut", name, element("kbd", {}, describeKey(key)))),
    );
  const sections = Object.entries(groups).map(([title, commands]) =>
    section(
      title,
      commands.flatMap((command) => (command?.keys ? [[command.label, command.keys[0]]] : [])),
    ),
  );
  const columns = element("div", { class: "shortcut-columns", tabindex: 0 });
  columns.append(section("In an editor", Object.entries(EDITOR_KEYS)), ...sections);
  const dialog = openDialog(
    "wide",
    "Keyboard shortcuts",
    element("p", {}, "Single keys work in command mode: press Escape to leave a cell's editor."),
    columns,
    box(
      "dialog-actions",
      button("Close", () => dialog.close()),
    ),
  );
}
