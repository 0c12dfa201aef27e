// Every request that went outside this computer, and what the user has allowed.
import { Globe, X } from "lucide";
import type { OutsideRequest, Permission, Storage } from "../../storage";
import { box, element, fill, iconButton, label } from "../ui/dom";
import { count, formatBytes } from "../ui/format";
import { attempt } from "../ui/notices";
import type { Panel } from "./sidebar";

const KIND_WORDS = { host: "host", "private-host": "private host", hidden: "hidden file" };
const REFRESH_MS = 2000;

function drawRequest({
  time,
  method,
  url,
  purpose,
  outcome,
  sent,
  received,
}: OutsideRequest): HTMLElement {
  const details = [
    new Date(time).toLocaleTimeString(),
    purpose,
    outcome,
    sent > 0 && `${formatBytes(sent)} sent`,
    received > 0 && `${formatBytes(received)} received`,
  ];
  return box(
    "request",
    element("code", {}, `${method} ${url}`),
    box("muted", details.filter(Boolean).join(" · ")),
  );
}

export class NetworkPanel implements Panel {
  readonly name = "Outside requests";
  readonly icon = Globe;
  readonly element = element("div", { class: "panel-body", tabindex: 0 });
  private drawn = "";

  constructor(private readonly storage: Storage) {
    // A long cell, or another tab, makes requests with no event here.
    setInterval(() => {
      if (this.element.isConnected && !document.hidden) this.refresh().catch(() => {});
    }, REFRESH_MS);
  }

  async refresh(): Promise<void> {
    const [requests, permissions] = await Promise.all([
      this.storage.outsideRequests(),
      this.storage.permissions(),
    ]);
    const state = JSON.stringify([requests, permissions]);
    if (state === this.drawn) return;
    this.drawn = state;
    const none = "Nothing has left this computer. A cell must ask you before it contacts a host.";
    fill(
      this.element,
      permissions.length > 0 && element("h3", {}, "Allowed"),
      ...permissions.map((permission) => this.drawPermission(permission)),
      requests.length
        ? element("h3", {}, count(requests.length, "request"))
        : element("p", { class: "hint" }, none),
      ...requests.toReversed().map(drawRequest),
    );
  }

  private drawPermission(permission: Permission): HTMLElement {
    const revoke = async () => {
      await this.storage.setPermission(permission, false);
      await this.refresh();
    };
    return box(
      "permission",
      element("code", {}, permission.target),
      label("muted", KIND_WORDS[permission.kind]),
      iconButton(X, `Stop allowing ${permission.target}`, () => attempt("Revoking", revoke)),
    );
  }
}
