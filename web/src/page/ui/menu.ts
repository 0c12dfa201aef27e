// A pop-up menu under (or over) the button that opened it.
import { Check } from "lucide";
import { element, icon, label } from "./dom";

export interface MenuItem {
  label: string;
  hint?: string;
  checked?: boolean;
  disabled?: boolean;
  run(): void;
}

/** Null draws a separator. */
export type MenuItems = (MenuItem | null)[];

const GAP = 4;

export function attachMenu(opener: HTMLElement, items: () => MenuItems): void {
  opener.setAttribute("aria-haspopup", "menu");
  opener.setAttribute("aria-expanded", "false");
  // Pressing the opener dismisses an open menu before the click arrives.
  let wasOpen = false;
  opener.addEventListener("pointerdown", () => {
    wasOpen = opener.ariaExpanded === "true";
  });
  opener.addEventListener("click", () => {
    if (!wasOpen) openMenu(opener, items());
    wasOpen = false;
  });
  opener.addEventListener("pointerenter", () => {
    const open = opener.closest(".menus")?.querySelector("[aria-expanded=true]");
    if (open && open !== opener) switchTo(opener);
  });
}

/** Shows `opener`'s menu at the pointer, in place of the browser's own. */
export function openContextMenu(event: MouseEvent, opener: HTMLElement, items: MenuItems): void {
  event.preventDefault();
  const open = () => openMenu(opener, items, new DOMRect(event.clientX, event.clientY));
  // Some systems send this while the button is down, and its release would dismiss the menu.
  if (event.buttons) addEventListener("pointerup", () => setTimeout(open), { once: true });
  else open();
}

function switchTo(opener: HTMLElement): void {
  document.querySelector<HTMLElement>(".menu:popover-open")?.hidePopover();
  opener.focus();
  opener.click();
}

function openMenu(
  opener: HTMLElement,
  items: MenuItems,
  anchor = opener.getBoundingClientRect(),
): void {
  const name = opener.ariaLabel ?? opener.textContent;
  const menu = element("div", { class: "menu", role: "menu", popover: "auto", "aria-label": name });
  const choose = (item: MenuItem) => {
    menu.hidePopover();
    item.run();
  };
  menu.append(...items.map((item) => (item ? drawItem(item, choose) : element("hr"))));
  menu.addEventListener("beforetoggle", (event) => {
    opener.ariaExpanded = String(event.newState === "open");
  });
  menu.addEventListener("toggle", (event) => event.newState === "closed" && menu.remove());
  menu.addEventListener("keydown", (event) => navigate(menu, opener, event));
  (opener.closest("header, footer, aside, main") ?? document.body).append(menu);
  menu.showPopover();
  place(menu, anchor);
  menu.querySelector<HTMLElement>("button:enabled")?.focus();
}

function drawItem(item: MenuItem, choose: (item: MenuItem) => void): HTMLElement {
  const isChoice = item.checked !== undefined;
  return element(
    "button",
    {
      role: isChoice ? "menuitemradio" : "menuitem",
      "aria-checked": isChoice ? String(item.checked) : undefined,
      disabled: item.disabled,
      onclick: () => choose(item),
      onmousemove: (event: MouseEvent) => (event.currentTarget as HTMLElement).focus(),
    },
    isChoice && label("menu-check", item.checked && icon(Check)),
    label("menu-label", item.label),
    item.hint && label("menu-hint", item.hint),
  );
}

function place(menu: HTMLElement, anchor: DOMRect): void {
  const { width, height } = menu.getBoundingClientRect();
  const fitsBelow = anchor.bottom + GAP + height <= innerHeight;
  const top = fitsBelow ? anchor.bottom + GAP : Math.max(GAP, anchor.top - GAP - height);
  menu.style.top = `${top}px`;
  menu.style.left = `${Math.max(GAP, Math.min(anchor.left, innerWidth - width - GAP))}px`;
}

function navigate(menu: HTMLElement, opener: HTMLElement, event: KeyboardEvent): void {
  event.stopPropagation();
  if (event.key === "Tab") menu.hidePopover();
  const beside = { ArrowLeft: opener.previousSibling, ArrowRight: opener.nextSibling }[event.key];
  if (beside instanceof HTMLElement && opener.closest(".menus")) switchTo(beside);
  const items = [...menu.querySelectorAll<HTMLElement>("button:enabled")];
  const current = items.indexOf(document.activeElement as HTMLElement);
  const next = { ArrowDown: current + 1, ArrowUp: current - 1, Home: 0, End: -1 }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  items.at(next % items.length)?.focus();
}
