// Leads to another notebook or the home screen, and to work that is not where the user left it.
import type { Storage } from "../../storage";
import { confirmAction } from "../ui/dialog";
import { attempt, hideNotice, showNotice } from "../ui/notices";
import { addressOf } from "./paths";

/** Null is the home screen. A tab that has something to lose stays, and a new one opens. */
export function goTo(path: string | null, mustStay: boolean): void {
  const address = addressOf(path);
  if (!mustStay) {
    location.assign(address);
  } else if (!window.open(address)) {
    showNotice("popup", {
      kind: "info",
      title: `${path ?? "The home screen"} is ready.`,
      actions: { "Open it in a new tab": () => window.open(address) },
    });
  }
}

export async function showReminders(storage: Storage, open: (path: string) => void): Promise<void> {
  for (const { title, body, path, dismiss, discard } of await storage.reminders()) {
    const key = `reminder ${title} ${body}`;
    const actions: Record<string, () => unknown> = {};
    if (path) {
      actions["Open your version"] = async () => {
        await dismiss?.();
        hideNotice(key);
        open(path);
      };
    }
    if (discard) {
      actions.Discard = async () => {
        if (!(await confirmAction("Discard the edits?", title, "Discard"))) return;
        await discard();
        hideNotice(key);
      };
    }
    const onDismiss = () => attempt("Dismissing", () => dismiss?.());
    showNotice(key, { kind: "warning", title, body, actions, onDismiss });
  }
}
