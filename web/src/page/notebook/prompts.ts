// The controls by which a running cell asks for a line of text or for files.
import { box, button, element } from "../ui/dom";
import type { TypeAhead } from "./type-ahead";

/** Shift+Enter leaves the cursor in a new, empty cell. Nobody is typing there yet. */
function isTypingElsewhere(target: HTMLElement): boolean {
  const focused = document.activeElement;
  if (!focused || target.closest(".cell")?.contains(focused)) return false;
  return focused.matches("input") || (focused.matches(".cm-content") && focused.textContent !== "");
}

function show(target: HTMLElement, control: HTMLElement, signal: AbortSignal): void {
  target.append(control);
  signal.addEventListener("abort", () => control.remove());
  if (!isTypingElsewhere(target)) control.querySelector("input")?.focus();
}

export function askForLine(
  target: HTMLElement,
  prompt: string,
  isPassword: boolean,
  signal: AbortSignal,
  ahead: TypeAhead,
): Promise<string> {
  const line = ahead.takeLine();
  if (line !== undefined) return Promise.resolve(line);
  const input = element("input", {
    type: isPassword ? "password" : "text",
    autocomplete: "off",
    spellcheck: "false",
    "aria-label": prompt.trim() || "Input",
  });
  input.value = ahead.takeRest();
  const form = element("form", { class: "prompt" }, prompt && element("span", {}, prompt), input);
  show(target, form, signal);
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      ahead.listen(target, isPassword);
      form.remove();
      resolve(input.value);
    };
  });
}

export function askForFiles(target: HTMLElement, signal: AbortSignal): Promise<File[]> {
  return new Promise((resolve) => {
    const finish = (files: File[]) => {
      control.remove();
      resolve(files);
    };
    const input = element("input", {
      type: "file",
      multiple: true,
      "aria-label": "Files to upload",
    });
    input.onchange = () => finish([...(input.files ?? [])]);
    const control = box(
      "prompt",
      input,
      button("Cancel", () => finish([])),
    );
    show(target, control, signal);
  });
}
