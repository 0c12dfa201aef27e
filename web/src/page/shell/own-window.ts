// What differs in the window that `tablab` opens for itself (tablab/_cli/window.py).
import { request } from "../../storage/requests";
import { messageOf } from "../ui/format";
import { showNotice } from "../ui/notices";

const KEY = "tablab-own-window";
const address = new URL(location.href);
const isFirstLoad = address.searchParams.has("window");
if (isFirstLoad) {
  sessionStorage.setItem(KEY, "yes");
  address.searchParams.delete("window");
  history.replaceState(null, "", address);
}

export const isOwnWindow = sessionStorage.getItem(KEY) !== null;

/** This profile can reach no web site, so links go to the user's usual browser. */
function sendLinkOutside(event: MouseEvent): void {
  const link = event.composedPath().find((node) => node instanceof Element && node.matches("a"));
  const href = (link as Element | undefined)?.getAttribute("href") ?? "";
  if (event.button > 1 || !/^(https?:|mailto:|\/\/)/i.test(href)) return;
  const target = new URL(href, location.href);
  if (target.origin === location.origin) return;
  event.preventDefault();
  request("POST", "window/link", { address: target.href }).catch((error) =>
    showNotice("link", { kind: "error", title: `${href} was not opened.`, body: messageOf(error) }),
  );
}

/** The command waits to hear of the adapter, and tries other switches if it is no real GPU. */
export async function serveOwnWindow(): Promise<void> {
  if (!isOwnWindow) return;
  for (const kind of ["click", "auxclick"] as const) addEventListener(kind, sendLinkOutside, true);
  if (!isFirstLoad) return;
  const { findAdapter } = await import("./adapters");
  const adapter = await findAdapter("high-performance");
  const kind = adapter ? (adapter.is_software ? "software" : "hardware") : "none";
  await request("POST", "window/adapter", { kind }).catch(() => {});
}
