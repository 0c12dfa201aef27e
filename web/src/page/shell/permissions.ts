// Asks the user before cell code reaches a host or a hidden file.
import type { PermissionRequest } from "../../storage";
import { hideNotice, showNotice } from "../ui/notices";

let questionCount = 0;

export function askPermission(request: PermissionRequest, signal: AbortSignal): Promise<boolean> {
  const key = `permission-${questionCount++}`;
  return new Promise((resolve) => {
    const answer = (isAllowed: boolean) => {
      hideNotice(key);
      resolve(isAllowed);
    };
    if (signal.aborted) return resolve(false);
    signal.addEventListener("abort", () => answer(false));
    showNotice(key, {
      kind: "question",
      title: "A cell is waiting for your permission.",
      body: request.question,
      actions: { Deny: () => answer(false), Allow: () => answer(true) },
      lasting: true,
    });
  });
}
