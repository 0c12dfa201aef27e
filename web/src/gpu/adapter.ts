// Opens a WebGPU device with everything that its adapter offers.

const FEATURES = ["shader-f16", "subgroups", "timestamp-query"] as const;

function limitsOf(source: GPUAdapter | GPUDevice): Record<string, number> {
  const limits: Record<string, number> = {};
  // The limits are getters on the prototype, which Object.entries would miss.
  for (const name in source.limits) {
    const value = source.limits[name as keyof GPUSupportedLimits];
    if (typeof value === "number" && name.startsWith("max")) limits[name] = value;
  }
  return limits;
}

export function describeAdapter(adapter: GPUAdapter) {
  const { vendor, architecture, description, isFallbackAdapter } = adapter.info;
  const name = description || `${vendor} ${architecture}`.trim() || "WebGPU adapter";
  const software = Boolean(isFallbackAdapter) || /swiftshader|llvmpipe|lavapipe/i.test(name);
  return { name, vendor, software, features: [...adapter.features], limits: limitsOf(adapter) };
}

export async function openDevice(powerPreference: GPUPowerPreference, portable: boolean) {
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference });
  if (!adapter) return null;
  const features = portable ? [] : FEATURES.filter((name) => adapter.features.has(name));
  const device = await adapter.requestDevice({
    requiredFeatures: features,
    requiredLimits: portable ? {} : limitsOf(adapter),
  });
  const description = { ...describeAdapter(adapter), features, limits: limitsOf(device) };
  return { device, description };
}
