// Messages above the notebook. They never take the focus, so typing cannot answer one by accident.
import { CircleAlert, Info, ShieldQuestionMark, TriangleAlert, X } from "lucide";
import { box, button, type Child, element, icon, iconButton } from "./dom";
import { messageOf } from "./format";

const ICONS = {
  info: Info,
  question: ShieldQuestionMark,
  warning: TriangleAlert,
  error: CircleAlert,
};

export interface Notice {
  kind: keyof typeof ICONS;
  title: string;
  body?: Child;
  actions?: Record<string, () => unknown>;
  /** The notice has no close button: it stays until its cause is gone. */
  lasting?: boolean;
  onDismiss?(): void;
}

export const noticeArea = box("notices");
const shown = new Map<string, HTMLElement>();

/** Replaces the notice that has the same key. */
export function showNotice(key: string, notice: Notice): void {
  hideNotice(key);
  const actions = Object.entries(notice.actions ?? {}).map(([text, run]) =>
    button(text, () => attempt(text, run)),
  );
  const dismiss = () => {
    hideNotice(key);
    notice.onDismiss?.();
  };
  const node = element(
    "div",
    { class: `notice ${notice.kind}`, role: notice.kind === "info" ? "status" : "alert" },
    icon(ICONS[notice.kind]),
    box("notice-text", element("strong", {}, notice.title), " ", notice.body),
    ...actions,
    !notice.lasting && iconButton(X, "Dismiss", dismiss),
  );
  shown.set(key, node);
  noticeArea.append(node);
}

export function hideNotice(key: string): void {
  shown.get(key)?.remove();
  shown.delete(key);
}

/** Runs something that the user asked for, and tells them if it fails. */
export async function attempt(what: string, action: () => unknown): Promise<void> {
  try {
    await action();
  } catch (error) {
    showNotice("failure", { kind: "error", title: `${what} failed.`, body: messageOf(error) });
  }
}
