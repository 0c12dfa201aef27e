// Modal questions. The native <dialog> keeps the focus inside, and gives it back afterwards.
import { box, button, type Child, element } from "./dom";

let dialogCount = 0;

export function openDialog(className: string, title: string, ...body: Child[]): HTMLDialogElement {
  const id = `dialog-title-${dialogCount++}`;
  const attributes = { class: `dialog ${className}`, "aria-labelledby": id };
  const heading = element("h2", { id }, title);
  const dialog = element("dialog", attributes, box("dialog-body", heading, ...body));
  dialog.addEventListener("close", () => dialog.remove());
  dialog.addEventListener("mousedown", (event) => {
    if (event.target !== dialog) return;
    if (dialog.dispatchEvent(new Event("cancel", { cancelable: true }))) dialog.close();
    else event.preventDefault();
  });
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Resolves with the chosen action, or with null if the user backs out. Enter takes the last. */
function ask(title: string, actions: string[], ...body: Child[]): Promise<string | null> {
  const submit = element("button", { class: "button primary" }, actions.at(-1));
  const others = actions.slice(0, -1).map((action) => button(action, () => dialog.close(action)));
  const cancel = button("Cancel", () => dialog.close());
  const form = element("form", {}, ...body, box("dialog-actions", cancel, ...others, submit));
  const dialog = openDialog("", title, form);
  (form.querySelector("input") ?? submit).focus();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue || null));
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      resolve(submit.textContent);
      dialog.close();
    });
  });
}

export function chooseAction(title: string, text: string, actions: string[]) {
  return ask(title, actions, element("p", {}, text));
}

export async function confirmAction(title: string, text: string, action: string): Promise<boolean> {
  return (await chooseAction(title, text, [action])) !== null;
}

export async function askName(title: string, action: string, value = ""): Promise<string | null> {
  const input = element("input", { "aria-label": "Name", value, required: true });
  input.spellcheck = false;
  const answer = ask(title, [action], input);
  const extension = value.lastIndexOf(".");
  input.setSelectionRange(0, extension > 0 ? extension : value.length);
  return ((await answer) && input.value.trim()) || null;
}
