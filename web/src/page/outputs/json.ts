// JSON as a tree. A branch is built when it is first opened.
import { box, element, label } from "../ui/dom";
import { count } from "../ui/format";
import type { Renderer } from "./renderer";

const MOST_CHILDREN = 1000;

function drawValue(name: string, value: unknown, isOpen: boolean): HTMLElement {
  const key = name && label("token-function", `${name}: `);
  if (value === null || typeof value !== "object") {
    const style = typeof value === "string" ? "token-string" : "token-number";
    return box("json-leaf", key, label(style, JSON.stringify(value)));
  }
  const entries = Object.entries(value);
  const size = Array.isArray(value)
    ? `[${count(entries.length, "item")}]`
    : `{${count(entries.length, "key")}}`;
  const branch = element(
    "details",
    { open: isOpen },
    element("summary", {}, key, label("muted", size)),
  );
  const grow = () => {
    for (const [childName, child] of entries.slice(0, MOST_CHILDREN)) {
      branch.append(drawValue(childName, child, false));
    }
    const hidden = entries.length - MOST_CHILDREN;
    if (hidden > 0)
      branch.append(box("muted", `… and ${count(hidden, "more entry", "more entries")}`));
  };
  if (isOpen) grow();
  else branch.addEventListener("toggle", grow, { once: true });
  return branch;
}

export const renderJson: Renderer = (target, { data }) => {
  target.append(box("json-output", drawValue("", data, true)));
  return {};
};
