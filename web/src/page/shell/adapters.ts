// The adapters that this browser offers, and what to say when it offers no real GPU.
import { describeAdapter } from "../../gpu/adapter";
import type { KernelOptions } from "../../shared/messages";
import { element } from "../ui/dom";
import { hideNotice, showNotice } from "../ui/notices";
import { isOwnWindow } from "./own-window";

export interface Adapter {
  name: string;
  is_software: boolean;
}

export interface DeviceChoice {
  device: KernelOptions["device"];
  label: string;
}

export async function findAdapter(powerPreference: GPUPowerPreference): Promise<Adapter | null> {
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference }).catch(() => null);
  if (!adapter) return null;
  const { name, software } = describeAdapter(adapter);
  return { name, is_software: software };
}

/** A browser shows at most two adapters: its fastest, and its most frugal. */
export async function deviceChoices(): Promise<DeviceChoice[]> {
  const [fast, frugal] = await Promise.all([
    findAdapter("high-performance"),
    findAdapter("low-power"),
  ]);
  const choices: DeviceChoice[] = [];
  const describe = (adapter: Adapter, role: string) =>
    `${adapter.name} (${adapter.is_software ? "software" : role})`;
  if (fast) choices.push({ device: "auto", label: describe(fast, "fastest") });
  if (frugal && frugal.name !== fast?.name)
    choices.push({ device: "low-power", label: describe(frugal, "low power") });
  return [...choices, { device: "cpu", label: "CPU only" }];
}

function howToTurnOn(): (string | HTMLElement)[] {
  const code = (text: string) => element("code", {}, text);
  if (isOwnWindow) return ["Run ", code("tablab doctor"), " to see what the GPU's driver lacks."];
  if (/Firefox/.test(navigator.userAgent)) {
    return [
      "In ",
      code("about:config"),
      ", set ",
      code("dom.webgpu.enabled"),
      " to true, and restart Firefox.",
    ];
  }
  if (!/Chrome/.test(navigator.userAgent)) return ["Safari has WebGPU from version 26."];
  return [
    "Turn on graphics acceleration in the browser's settings. On Linux, also enable ",
    code("chrome://flags/#enable-unsafe-webgpu"),
    " and ",
    code("#enable-vulkan"),
    ". Then restart the browser.",
  ];
}

export function explainAdapter(adapter: Adapter | null): void {
  const title = adapter
    ? `${adapter.name} is a software adapter: results are right, but slow.`
    : "This browser has no WebGPU, so cells run on the CPU.";
  showNotice("adapter", {
    kind: "warning",
    title,
    body: element("span", {}, ...howToTurnOn()),
    onDismiss: () => localStorage.setItem("tablab-known-adapter", adapter?.name ?? "none"),
  });
}

/** Says nothing about a real GPU, nor a second time what the user has dismissed. */
export function warnOfAdapter(adapter: Adapter | null): void {
  const isKnown = localStorage.getItem("tablab-known-adapter") === (adapter?.name ?? "none");
  if (isKnown || (adapter && !adapter.is_software)) hideNotice("adapter");
  else explainAdapter(adapter);
}
