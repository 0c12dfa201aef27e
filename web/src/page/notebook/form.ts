// Draws a Colab form. A control changes nothing but its own literal in the cell's code.
import { pythonLanguage } from "@codemirror/lang-python";
import { renderMarkdown } from "../markdown/markdown";
import type { ResolveMedia } from "../markdown/sanitize";
import { box, element, label } from "../ui/dom";
import { type Field, type Form, unquote } from "./form-syntax";

export interface FormHandlers {
  /** Says whether the code now has it. */
  setLiteral(row: number, literal: string): boolean;
  /** The user has let go of a control. */
  commit(): void;
  resolveMedia: ResolveMedia;
}

type SetLiteral = (literal: string) => boolean;

const PLAIN_NUMBER = /^-?[\d_]*\.?\d+(e[-+]?\d+)?$/i;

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

function isExpression(text: string): boolean {
  const tree = pythonLanguage.parser.parse(`_ = ${text}`);
  let isValid = tree.topNode.firstChild?.name === "AssignStatement";
  tree.iterate({
    enter: ({ type }) => {
      if (type.isError) isValid = false;
    },
  });
  // The parser lets Python 2's octal numbers pass.
  return isValid && !/^-?0+[1-9]\d*$/.test(text);
}

/** While the text is refused, the field says so. On leaving, it shows what the code has. */
function checked(control: HTMLInputElement, wanted: string, accept: () => boolean): HTMLElement[] {
  const remark = element("span", { class: "form-remark", role: "status" });
  let accepted = control.value;
  const draw = (isValid: boolean) => {
    control.ariaInvalid = isValid ? null : "true";
    remark.textContent = isValid ? "" : `Not ${wanted}, so it stays ${accepted || "None"}.`;
  };
  control.oninput = () => {
    const isValid = accept();
    if (isValid) accepted = control.value;
    draw(isValid);
  };
  control.onreset = control.onblur = () => {
    if (control.ariaInvalid) control.value = accepted;
    draw(true);
  };
  return [control, remark];
}

/** Makes every field show the value that is about to run. */
export function dropRefusedText(form: HTMLElement): void {
  for (const field of form.querySelectorAll("[aria-invalid]"))
    field.dispatchEvent(new Event("reset"));
}

function numberInput({ literal, type }: Field, set: SetLiteral): HTMLElement[] {
  const isInteger = type === "integer";
  const control = element("input", { type: "number", step: isInteger ? 1 : "any", required: true });
  control.value = literal.replaceAll("_", "");
  return checked(control, isInteger ? "a whole number" : "a number", () => {
    if (!control.validity.valid) return false;
    // Python refuses "007", and reads "1e3" as a float.
    const text =
      isInteger && /[.e]/i.test(control.value)
        ? String(BigInt(Math.round(control.valueAsNumber)))
        : control.value;
    return set(text.replace(/^(-?)0+(?=\d)/, "$1"));
  });
}

function textInput(field: Field, set: SetLiteral): HTMLElement[] {
  const control = element("input", {
    type: field.type === "date" ? "date" : "text",
    value: field.type === "raw" ? field.literal : unquote(field.literal),
    placeholder: field.options.placeholder,
    spellcheck: "false",
  });
  const parts = checked(control, "a Python expression", () => {
    const literal = toLiteral(field, control.value);
    return isExpression(literal) && set(literal);
  });
  if (!field.choices) return parts;
  const options = field.choices.map((value) => element("option", { value }));
  const list = element("datalist", { id: `choices-${listCount++}` }, ...options);
  control.setAttribute("list", list.id);
  return [...parts, list];
}

function controls(field: Field, set: SetLiteral): HTMLElement[] {
  const { type, literal } = field;
  if (field.choices && field.options["allow-input"] !== "true")
    return select(field, field.choices, set);
  // A value such as `2**10` or None would show as some other value in these controls.
  const isNumber = PLAIN_NUMBER.test(literal);
  if (type === "boolean" && /^(True|False)$/.test(literal)) return checkbox(field, set);
  if (type === "slider" && isNumber) return slider(field, set);
  if ((type === "number" || type === "integer") && isNumber) return numberInput(field, set);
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
