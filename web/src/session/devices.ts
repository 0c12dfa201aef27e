// The host calls of tablab/devices: what hardware there is, and the rates measured on it.
import { describeAdapter } from "../gpu/adapter";
import type { Host } from "./host-calls";

const RATES_KEY = "tablab.rates.1";
const MAX_RECORDS = 16;
const MAX_TEXT_LENGTH = 1000;

const ADAPTER_REQUESTS: GPURequestAdapterOptions[] = [
  { powerPreference: "high-performance" },
  { powerPreference: "low-power" },
  { forceFallbackAdapter: true },
];

interface WebNN {
  createContext(options: { deviceType: string }): Promise<{ destroy?(): void }>;
}

async function listAdapters() {
  const found = new Map<string, object>();
  for (const request of ADAPTER_REQUESTS) {
    const adapter = await navigator.gpu?.requestAdapter(request).catch(() => null);
    if (!adapter) continue;
    const description = describeAdapter(adapter);
    if (!found.has(description.name)) found.set(description.name, description);
  }
  return [...found.values()];
}

async function offersNpu(): Promise<boolean> {
  const { ml } = navigator as { ml?: WebNN };
  const context = await ml?.createContext({ deviceType: "npu" }).catch(() => undefined);
  context?.destroy?.();
  return context !== undefined;
}

/** Storage may be refused or damaged. The rates are then measured again. */
function storedRates(): Map<string, string> {
  try {
    return new Map(JSON.parse(localStorage.getItem(RATES_KEY) ?? "[]"));
  } catch {
    return new Map();
  }
}

const isShortText = (value: unknown): value is string =>
  typeof value === "string" && value.length <= MAX_TEXT_LENGTH;

export const deviceCalls: Host = {
  async listHardware() {
    const [adapters, npu] = await Promise.all([listAdapters(), offersNpu()]);
    return { value: { cores: navigator.hardwareConcurrency, adapters, npu } };
  },

  async recallRates({ key }) {
    return { value: storedRates().get(String(key)) };
  },

  async rememberRates({ key, rates }) {
    if (!isShortText(key) || !isShortText(rates)) throw new TypeError("rates must be short text");
    const kept = [...storedRates().set(key, rates)].slice(-MAX_RECORDS);
    try {
      localStorage.setItem(RATES_KEY, JSON.stringify(kept));
    } catch {
      return { value: false };
    }
    return { value: true };
  },
};
