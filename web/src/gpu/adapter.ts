// Opens a WebGPU device with everything that its adapter offers.

const MATRICES = "chromium-experimental-subgroup-matrix" as GPUFeatureName;
const FEATURES: GPUFeatureName[] = ["shader-f16", "subgroups", "timestamp-query", MATRICES];

interface MatrixConfig {
  componentType: string;
  resultComponentType: string;
  M: number;
  N: number;
  K: number;
}

function matrixShapesOf(device: GPUDevice, info: GPUAdapterInfo) {
  if (!device.features.has(MATRICES) || !device.features.has("shader-f16")) return [];
  const configs = (info as { subgroupMatrixConfigs?: MatrixConfig[] }).subgroupMatrixConfigs ?? [];
  return configs.map((c) => [c.componentType, c.resultComponentType, c.M, c.N, c.K]);
}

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

/** A driver may refuse what its adapter offers. It is then asked for WebGPU's defaults. */
export async function openDevice(powerPreference: GPUPowerPreference, portable: boolean) {
  const modest = () => requestDevice(powerPreference, true);
  return portable ? modest() : requestDevice(powerPreference, false).catch(modest);
}

async function requestDevice(powerPreference: GPUPowerPreference, portable: boolean) {
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference });
  if (!adapter) return null;
  const features = portable ? [] : FEATURES.filter((name) => adapter.features.has(name));
  const device = await adapter.requestDevice({
    requiredFeatures: features,
    requiredLimits: portable ? {} : limitsOf(adapter),
  });
  return { device, description: describeDevice(adapter, device, features) };
}

function describeDevice(adapter: GPUAdapter, device: GPUDevice, features: GPUFeatureName[]) {
  return {
    ...describeAdapter(adapter),
    features,
    limits: limitsOf(device),
    matrixShapes: matrixShapesOf(device, adapter.info),
    subgroupSize: adapter.info.subgroupMaxSize ?? 0,
  };
}
