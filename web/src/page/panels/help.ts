// The answer to `obj?`, below the notebook, where it stays while the user goes on typing.
import { X } from "lucide";
import { drawText } from "../outputs/text";
import { box, element, iconButton } from "../ui/dom";

export class HelpPane {
  readonly element = element("section", { class: "help-pane", "aria-label": "Help", hidden: true });
  private readonly text = element("div", { class: "help-text", tabindex: 0 });

  constructor(onClose: () => void) {
    const close = () => {
      this.element.hidden = true;
      onClose();
    };
    const head = box("help-head", element("h2", {}, "Help"), iconButton(X, "Close help", close));
    this.element.append(head, this.text);
    this.element.addEventListener("keydown", (event) => event.key === "Escape" && close());
  }

  show(text: string): void {
    drawText(this.text, text);
    this.element.hidden = false;
    this.text.scrollTop = 0;
  }
}
