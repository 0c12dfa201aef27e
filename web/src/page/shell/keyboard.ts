// Commands, and the keys that run them.
import { attempt } from "../ui/notices";

export interface Command {
  label: string;
  /** Such as "Mod-s", "Shift-Enter", or "d d" for two keys in a row. The first is the one shown. */
  keys?: string[];
  /** Where the keys work: in command mode (the default), in editors too, or on the whole page. */
  scope?: "command" | "cells" | "page";
  /** A key that is held down runs it only once. */
  once?: boolean;
  /** False leaves the key to the browser. */
  takesKey?(): boolean;
  run(): unknown;
}

/** Jupyter's way into command mode, and the start of Colab's two-key commands. */
export const PREFIX_KEY = "Mod-m";

const IS_APPLE = /Mac|iPhone|iPad/.test(navigator.platform);
const SEQUENCE_MS = 1000;
const TYPING_PAUSE_MS = 1500;
const TEXT_FIELDS = "main :is(input, textarea, .cm-content)";
const KEY_NAMES: Record<string, string> = {
  Mod: IS_APPLE ? "⌘" : "Ctrl",
  Alt: IS_APPLE ? "⌥" : "Alt",
  ArrowUp: "↑",
  ArrowDown: "↓",
  ArrowLeft: "←",
  ArrowRight: "→",
  Minus: "-",
};

export function describeKey(binding: string): string {
  const name = (part: string) => KEY_NAMES[part] ?? (part.length === 1 ? part.toUpperCase() : part);
  const chords = binding.split(" ").map((chord) => chord.split("-").map(name).join("+"));
  return chords.join(", ");
}

export function runCommand(command: Command): void {
  void attempt(command.label.replace("…", ""), command.run);
}

function chordOf(event: KeyboardEvent): string {
  // The key's place stands in for its letter on layouts such as Cyrillic and Greek.
  const isLatin = /^[ -~]+$/.test(event.key);
  const typed = isLatin ? event.key : event.code.replace(/^Key/, "");
  const key =
    event.code === "Minus" && event.shiftKey
      ? "Minus"
      : typed.length === 1
        ? typed.toLowerCase()
        : typed;
  const hasShift = event.shiftKey && /^[a-z]/i.test(key);
  const modifiers = [
    (event.ctrlKey || event.metaKey) && "Mod",
    event.altKey && "Alt",
    hasShift && "Shift",
  ];
  return [...modifiers.filter(Boolean), key].join("-");
}

export function isCommandMode(): boolean {
  return document.activeElement?.matches("body, .cell-group > .cell, .scroller") ?? false;
}

function isTyping({ key, ctrlKey, metaKey, altKey, shiftKey }: KeyboardEvent): boolean {
  if (ctrlKey || metaKey) return false;
  return key === "Enter" ? !shiftKey && !altKey : key.length === 1;
}

/**
 * A running cell can take a field away from under the user's fingers, as when a prompt ends or a
 * widget is cleared. Gives a test for the rest of what they were typing, which is no command.
 */
function watchTyping(): (event: KeyboardEvent) => boolean {
  let lastTyped = Number.NEGATIVE_INFINITY;
  const forget = () => {
    lastTyped = Number.NEGATIVE_INFINITY;
  };
  addEventListener("pointerdown", forget, { capture: true });
  return (event) => {
    const target = event.target as Element;
    const isStray = target === document.body && event.timeStamp - lastTyped < TYPING_PAUSE_MS;
    if (event.key === "Escape") forget();
    if (!isTyping(event)) return false;
    if (isStray || target.matches(TEXT_FIELDS)) lastTyped = event.timeStamp;
    return isStray;
  };
}

function isInScope({ scope }: Command, event: KeyboardEvent): boolean {
  if (isCommandMode()) return true;
  const target = event.target as Element;
  const isEditing = target.matches(".cm-content, .cell-form *, .type-ahead *");
  // A button has a use for Enter and Space alone.
  const isChord = event.ctrlKey || event.metaKey || (event.key === "Enter" && !isTyping(event));
  if (isChord && target.matches("button:not(.panel *, .menu *)")) return true;
  const isTextKey = !(event.ctrlKey || event.metaKey) && event.key.length === 1;
  // On a Mac, Ctrl+F, Ctrl+H and Ctrl+K edit text.
  if (isTextKey || (IS_APPLE && event.ctrlKey && /^[fhk]$/.test(event.key))) return false;
  return scope === "page" || (scope === "cells" && isEditing);
}

/** `takeTyping` may move the focus to a field, which then gets the key in place of a command. */
export function bindKeys(commands: Command[], takeTyping: () => boolean): void {
  const bindings = new Map(
    commands.flatMap((command) => (command.keys ?? []).map((key) => [key, command])),
  );
  let previous = { chord: "", time: 0 };
  const isStray = watchTyping();
  const onKey = (event: KeyboardEvent) => {
    if (event.isComposing || !event.key || document.querySelector("dialog[open]")) return;
    if (isStray(event)) return event.preventDefault();
    if (isCommandMode() && isTyping(event) && takeTyping()) return;
    const chord = chordOf(event);
    const follows = !event.repeat && event.timeStamp - previous.time < SEQUENCE_MS;
    const command = (follows && bindings.get(`${previous.chord} ${chord}`)) || bindings.get(chord);
    const mayLead = chord === PREFIX_KEY || (isCommandMode() && !command);
    previous = { chord: mayLead ? chord : "", time: event.timeStamp };
    if (!command || !isInScope(command, event) || command.takesKey?.() === false) return;
    event.preventDefault();
    event.stopPropagation();
    if (!(event.repeat && command.once)) runCommand(command);
  };
  addEventListener("keydown", onKey, { capture: true });
}
