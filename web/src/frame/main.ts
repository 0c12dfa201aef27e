// The script of frame.html, in which an output with scripts runs. ../../build.mjs puts it there.
import { showWidget } from "./anywidget";
import { connect, tell } from "./link";
import { interceptLoads, selfContained } from "./loading";
import { pictureSoon, watchForPictures } from "./picture";
import type { Content } from "./protocol";

function allowsWebRtc(): boolean {
  if (typeof RTCPeerConnection === "undefined") return false;
  try {
    // It makes no offer, and so sends nothing. A Chromium that obeys the block drops the server.
    const probe = new RTCPeerConnection({ iceServers: [{ urls: `stun:${location.host}` }] });
    const isDropped = "userAgentData" in navigator && !probe.getConfiguration().iceServers?.length;
    probe.close();
    return !isDropped;
  } catch (error) {
    return (error as Error).name !== "NotAllowedError";
  }
}

async function show({ html, widget }: Content): Promise<void> {
  const whole = await selfContained(html).catch(() => html);
  interceptLoads();
  document.open();
  document.write(whole);
  document.close();
  const root = document.documentElement;
  new ResizeObserver(() => {
    tell({ kind: "height", height: Math.max(root.offsetHeight, document.body?.scrollHeight ?? 0) });
    pictureSoon();
  }).observe(root);
  watchForPictures();
  if (widget) await showWidget(widget);
}

addEventListener("message", ({ source, data, ports }) => {
  if (source !== parent) return;
  connect(ports[0]);
  void show(data);
});
parent.postMessage({ ready: true, allowsWebRtc: allowsWebRtc() }, "*");
