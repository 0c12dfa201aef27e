// One control as passive HTML and as text, with the value that it has.
import { box, type Child, element, label } from "../page/ui/dom";
import type { Json } from "../storage";

export interface Still {
  html: string;
  text: string;
}

const SELECTIONS = /^(Dropdown|RadioButtons|Select|ToggleButtons)/;

function fromHtml(html: string): Still {
  return { html, text: new DOMParser().parseFromString(html, "text/html").body.textContent };
}

function still(text: string, ...parts: Child[]): Still {
  return { html: box("", ...parts).innerHTML, text };
}

export function stillText(text: string): Still {
  return still(text, label("", text));
}

export function stillHeading(text: string): Still {
  return still(text, element("strong", {}, text));
}

function shownValue(kind: string, state: Json): string {
  const { value, index, _options_labels: labels } = state;
  const range = kind.includes("Range") ? " – " : ", ";
  if (SELECTIONS.test(kind)) {
    return [index ?? []]
      .flat()
      .map((at) => labels?.[at])
      .join(range);
  }
  if (kind === "Password") return "········";
  if (kind === "FileUpload") return (value ?? []).map((file: Json) => file.name).join(", ");
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (value?.year !== undefined || value?.hours !== undefined) return shownTime(value);
  // Fifteen digits leave out the noise of a slider's binary steps.
  const brief = (part: unknown) => (typeof part === "number" ? Number(part.toPrecision(15)) : part);
  return [value ?? []].flat().map(brief).join(range);
}

function shownTime({ year, month, date, hours, minutes }: Json): string {
  const two = (part: number) => String(part).padStart(2, "0");
  const day = year === undefined ? [] : `${year}-${two(month + 1)}-${two(date)}`;
  return [day, hours === undefined ? [] : `${two(hours)}:${two(minutes)}`].flat().join(" ");
}

/** `kind` is the model's name, such as "IntSlider". */
export function stillControl(kind: string, state: Json): Still {
  const name = String(state.description ?? "");
  const lead = name && !/:\s*$/.test(name) ? `${name}: ` : name && `${name} `;
  if (kind === "Button") return stillText(`[${name}]`);
  if (kind.startsWith("HTML")) return fromHtml(stillText(lead).html + String(state.value));
  if (kind.endsWith("Progress")) {
    const share = Math.min(
      Math.max((state.value - state.min) / (state.max - state.min) || 0, 0),
      1,
    );
    const bar = element("progress", { value: share, "aria-label": name || "Progress" });
    return still(`${lead}|${"█".repeat(Math.floor(share * 10)).padEnd(10)}|`, lead, bar);
  }
  return stillText(lead + shownValue(kind, state));
}

export function joinStills(stills: Still[], direction: "row" | "column"): Still {
  const shown = stills.filter(({ text, html }) => text.trim() || /<(img|svg)/.test(html));
  const layout = direction === "row" ? "align-items:center;flex-wrap:wrap;gap:8px" : "gap:4px";
  const items = shown.map(({ html }) => `<div>${html}</div>`).join("");
  return {
    html: items && `<div style="display:flex;flex-direction:${direction};${layout}">${items}</div>`,
    text: shown.map(({ text }) => text).join(direction === "row" ? " " : "\n"),
  };
}
