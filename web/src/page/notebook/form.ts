// Draws a Colab form. A control changes nothing but its own literal in the cell's code.
import { renderMarkdown } from "../markdown/markdown";
import type { ResolveMedia } from "../markdown/sanitize";
import { box, element, label } from "../ui/dom";
import { type Field, type Form, unquote } from "./form-syntax";

export interface FormHandlers {
  setLiteral(row: number, literal: string): void;
  /** The user has let go of a control. */
  commit(): void;
  resolveMedia: ResolveMedia;
}

type SetLiteral = (literal: string) => void;

let listCount = 0;

function toLiteral(field: Field, text: string): string {
  const isText = field.type === "string" || field.type === "date";
  return isText ? JSON.stringify(text) : text.trim() || "None";
}

function select(field: Field, choices: string[], set: SetLiteral): HTMLElement[] {
  const current = unquote(field.literal);
  const options = [...new Set([...choices, current])].map((choice) =>
    element("option", { value: choice, selected: choice === current }, choice),
  );
  const control = element("select", {}, ...options);
  control.oninput = () => set(toLiteral(field, control.value));
  return [control];
}

function checkbox(field: Field, set: SetLiteral): HTMLElement[] {
  const control = element("input", { type: "checkbox", checked: field.literal === "True" });
  control.oninput = () => set(control.checked ? "True" : "False");
  return [control];
}

function slider({ literal, options }: Field, set: SetLiteral): HTMLElement[] {
  const { min = "0", max = "100", step = "1" } = options;
  const control = element("input", { type: "range", min, max, step, value: literal });
  const reading = element("span", { class: "form-reading", "aria-hidden": "true" }, literal);
  control.oninput = () => {
    reading.textContent = control.value;
    set(control.value);
  };
  return [control, reading];
}

function numberInput({ literal, type }: Field, set: SetLiteral): HTMLElement[] {
  const isInteger = type === "integer";
  const control = element("input", { type: "number", step: isInteger ? 1 : "any", required: true });
  control.value = literal.replaceAll("_", "");
  control.oninput = () => {
    if (!control.validity.valid) return;
    // Python refuses "007", and reads "1e3" as a float.
    const text =
      isInteger && /[.e]/i.test(control.value) ? String(control.valueAsNumber) : control.value;
    set(text.replace(/^(-?)0+(?=\d)/, "$1"));
  };
  return [control];
}

function textInput(field: Field, set: SetLiteral): HTMLElement[] {
  const control = element("input", {
    type: field.type === "date" ? "date" : "text",
    value: field.type === "raw" ? field.literal : unquote(field.literal),
    placeholder: field.options.placeholder,
    spellcheck: "false",
  });
  control.oninput = () => set(toLiteral(field, control.value));
  if (!field.choices) return [control];
  const options = field.choices.map((value) => element("option", { value }));
  const list = element("datalist", { id: `choices-${listCount++}` }, ...options);
  control.setAttribute("list", list.id);
  return [control, list];
}

function controls(field: Field, set: SetLiteral): HTMLElement[] {
  if (field.choices && field.options["allow-input"] !== "true")
    return select(field, field.choices, set);
  if (field.type === "boolean") return checkbox(field, set);
  if (field.type === "slider") return slider(field, set);
  if (field.type === "number" || field.type === "integer") return numberInput(field, set);
  return textInput(field, set);
}

export function drawFormRows(form: Form, handlers: FormHandlers): HTMLElement[] {
  return form.rows.map((row, index) => {
    if (typeof row === "string") {
      const text = box("prose");
      void renderMarkdown(text, row, handlers.resolveMedia);
      return text;
    }
    const inputs = controls(row, (literal) => handlers.setLiteral(index, literal));
    const attributes = { class: "form-field", onchange: handlers.commit };
    return element("label", attributes, label("form-name", row.name), ...inputs);
  });
}
