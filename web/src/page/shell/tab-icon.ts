// Shows in the browser's tab that cells are running, and how a run that nobody watched has ended.
import type { NotebookView } from "../notebook/notebook";

const COLOURS = { busy: "%23d97706", done: "%2316a34a", failed: "%23dc2626" };

export function followInTabIcon(notebook: NotebookView): void {
  const link = document.querySelector<HTMLLinkElement>("link[rel=icon]");
  if (!link) return;
  const plain = link.href;
  const draw = () => {
    const { isBusy, lastRunFailed } = notebook.queue;
    const isNews = document.hidden && link.href !== plain;
    const ending = isNews && (lastRunFailed ? "failed" : "done");
    const state = isBusy ? "busy" : ending;
    const href = state ? plain.replace(/%23[\da-f]{6}/, COLOURS[state]) : plain;
    if (href !== link.href) link.href = href;
    link.dataset.state = state || "idle";
  };
  notebook.on("queue", draw);
  document.addEventListener("visibilitychange", draw);
}
