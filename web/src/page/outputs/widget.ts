// Hands widget outputs to the ipywidgets front end.
import type { Session } from "../../session/session";
import type { StoredOutput } from "../../shared/protocol";
import type { Json } from "../../storage";
import { type RenderOutput, Widgets } from "../../widgets";
import type { Renderer } from "./renderer";

const widgetsOf = new WeakMap<Session, Widgets>();

export function connectWidgets(
  session: Session,
  renderOutput: RenderOutput,
  onChange: () => void,
): void {
  widgetsOf.set(session, new Widgets(session, renderOutput, onChange));
}

/** What is saved of an output: of a widget, what it shows now. */
export function asStored(output: Json, session: Session | null): Json[] {
  return (session && widgetsOf.get(session)?.stills.outputsFor(output as StoredOutput)) ?? [output];
}

export const renderWidget: Renderer = (target, { data, session }) => {
  const views = session && widgetsOf.get(session)?.render(data);
  if (!views) return false;
  target.append(...views);
  return {};
};
