// Hands widget outputs to the ipywidgets front end.
import type { Session } from "../../session/session";
import { type RenderOutput, Widgets } from "../../widgets";
import type { Renderer } from "./renderer";

const widgetsOf = new WeakMap<Session, Widgets>();

export function connectWidgets(session: Session, renderOutput: RenderOutput): void {
  widgetsOf.set(session, new Widgets(session, renderOutput));
}

export const renderWidget: Renderer = (target, { data, session }) => {
  const view = session && widgetsOf.get(session)?.render(data);
  if (!view) return false;
  target.append(view);
  return {};
};
