// The rail of panel buttons, and the one panel that is open beside it.
import type { IconNode } from "lucide";
import { element, fill, iconButton } from "../ui/dom";
import { messageOf } from "../ui/format";

export interface Panel {
  readonly name: string;
  readonly icon: IconNode;
  readonly element: HTMLElement;
  /** Called only while the panel is open: on opening, around each cell, and on return to the tab. */
  refresh(): void | Promise<void>;
}

const OPEN_PANEL_KEY = "tablab-panel";

export class Sidebar {
  readonly rail = element("nav", { class: "rail", "aria-label": "Panels" });
  readonly element = element("aside", { class: "panel", hidden: true });
  private readonly problem = element("p", { class: "hint", role: "status" });
  private readonly buttons: HTMLElement[];
  private current: Panel | undefined;
  private isRefreshing = false;
  private isOutdated = false;

  constructor(private readonly panels: Panel[]) {
    this.buttons = panels.map((panel) =>
      iconButton(panel.icon, panel.name, () =>
        this.open(panel === this.current ? null : panel.name),
      ),
    );
    this.rail.append(...this.buttons);
    addEventListener("focus", () => this.refresh());
  }

  get names(): string[] {
    return this.panels.map((panel) => panel.name);
  }

  restore(): void {
    this.open(localStorage.getItem(OPEN_PANEL_KEY));
  }

  /** Opens a panel, and puts the focus where Tab leads into it. */
  show(name: string): void {
    this.open(name);
    this.element.querySelector("h2")?.focus();
  }

  /** However often it is called, one refresh runs and one waits. */
  async refresh(): Promise<void> {
    this.isOutdated = true;
    if (this.isRefreshing) return;
    this.isRefreshing = true;
    while (this.isOutdated) {
      this.isOutdated = false;
      try {
        await this.current?.refresh();
        this.problem.textContent = "";
      } catch (error) {
        this.problem.textContent = messageOf(error);
      }
    }
    this.isRefreshing = false;
  }

  private open(name: string | null): void {
    const panel = this.panels.find((candidate) => candidate.name === name);
    this.current = panel;
    localStorage.setItem(OPEN_PANEL_KEY, panel?.name ?? "");
    this.buttons.forEach((button, index) => {
      button.ariaPressed = String(this.panels[index] === panel);
    });
    this.element.hidden = !panel;
    this.element.ariaLabel = name;
    fill(this.element, element("h2", { tabindex: -1 }, name), this.problem, panel?.element);
    void this.refresh();
  }
}
