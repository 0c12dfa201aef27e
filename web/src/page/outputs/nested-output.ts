// An output inside a widget. The widget says nothing of its comings and goings, so it watches itself.
import type { Session } from "../../session/session";
import type { Json } from "../../storage";
import { type OutputContext, OutputView } from "./output-view";

class NestedOutput extends HTMLElement {
  draw: (() => OutputView) | undefined;
  private view: OutputView | undefined;

  connectedCallback(): void {
    this.view ??= this.draw?.();
  }

  disconnectedCallback(): void {
    // A move is a removal and an insertion in one task.
    queueMicrotask(() => {
      if (this.isConnected) return;
      this.view?.remove();
      this.view = undefined;
    });
  }
}

customElements.define("tablab-output", NestedOutput);

export function nestedOutput(output: Json, session: Session, context: OutputContext): HTMLElement {
  const holder = new NestedOutput();
  holder.draw = () => {
    const view = new OutputView(session, context);
    holder.append(view.element);
    void view.draw(output);
    return view;
  };
  return holder;
}
