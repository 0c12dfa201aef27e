// The gallery of examples. Opening one makes a copy in the user's folder.
import { BookOpen } from "lucide";
import type { Example, Storage } from "../../storage";
import { box, element, fill, label } from "../ui/dom";
import { attempt } from "../ui/notices";
import type { Panel } from "./sidebar";

export function exampleCards(examples: Example[], open: (name: string) => void): HTMLElement {
  const cards = examples.map(({ name, title, summary }) => {
    const attributes = {
      class: "card",
      title: `Open a copy of ${name}`,
      onclick: () => open(name),
    };
    return element("button", attributes, element("strong", {}, title), label("muted", summary));
  });
  return box("cards", ...cards);
}

export class ExamplesPanel implements Panel {
  readonly name = "Examples";
  readonly icon = BookOpen;
  readonly element = box("panel-body");

  constructor(
    private readonly storage: Storage,
    private readonly openCopy: (name: string) => Promise<void>,
  ) {}

  async refresh(): Promise<void> {
    if (this.element.firstChild) return;
    const open = (name: string) => attempt("Copying the example", () => this.openCopy(name));
    const hint = element("p", { class: "hint" }, "Each opens as a copy in your folder.");
    fill(this.element, hint, exampleCards(await this.storage.examples(), open));
  }
}
