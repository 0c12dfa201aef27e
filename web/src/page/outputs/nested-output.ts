// An output inside a widget.
import type { Session } from "../../session/session";
import type { Json } from "../../storage";
import { livingElement } from "../ui/living-element";
import { type OutputContext, OutputView } from "./output-view";

export function nestedOutput(output: Json, session: Session, context: OutputContext): HTMLElement {
  return livingElement("tablab-output", async (host) => {
    const view = new OutputView(session, context);
    host.append(view.element);
    void view.draw(output);
    return () => view.remove();
  });
}
