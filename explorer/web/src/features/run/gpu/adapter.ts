/** Opens this browser's GPU for a plan, or says what stands in the way. */
import type { LaunchPlan } from "../../../protocol";

const FEATURES: GPUFeatureName[] = ["shader-f16", "timestamp-query"];
const LIMITS = [
  "maxBufferSize",
  "maxStorageBufferBindingSize",
  "maxStorageBuffersPerShaderStage",
  "maxComputeWorkgroupStorageSize",
  "maxComputeInvocationsPerWorkgroup",
  "maxComputeWorkgroupSizeX",
  "maxComputeWorkgroupSizeY",
  "maxComputeWorkgroupSizeZ",
] as const;
const MIB = 2 ** 20;

export async function findAdapter(): Promise<GPUAdapter> {
  if (!isSecureContext)
    throw new Error(
      `A browser lends its GPU only to a secure origin, and ${location.origin} is not one. ` +
        "Open the page over HTTPS, or at localhost through an SSH tunnel.",
    );
  if (!navigator.gpu)
    throw new Error("This browser has no WebGPU. Use a current Chrome, Edge, Safari or Firefox, with it on.");
  const adapter = await navigator.gpu.requestAdapter({ powerPreference: "high-performance" });
  if (adapter) return adapter;
  throw new Error(
    "This browser has WebGPU, but offers no adapter. Turn hardware acceleration on. " +
      "On Linux, Chrome may also need --enable-unsafe-webgpu.",
  );
}

export function nameOf({ info }: GPUAdapter): string {
  const name = info.description || [info.vendor, info.architecture].filter(Boolean).join(" ") || "unnamed";
  return info.isFallbackAdapter ? `${name}, a software adapter` : name;
}

export function openDevice(adapter: GPUAdapter, plan: LaunchPlan): Promise<GPUDevice> {
  const { limits, features } = adapter;
  for (const { shader, buffers } of plan.launches) {
    const { source, computes } = plan.shaders[shader] as LaunchPlan["shaders"][number];
    const refuse = (limit: string, need: string) => {
      throw new Error(`This browser's adapter ${limit}, and ${computes} needs ${need}. Use another device.`);
    };
    const largest = Math.max(...buffers.map((at) => plan.buffers[at]?.size ?? 0));
    const most = Math.min(limits.maxStorageBufferBindingSize, limits.maxBufferSize);
    if (source.includes("enable f16") && !features.has("shader-f16")) refuse("has no float16", "it");
    if (buffers.length > limits.maxStorageBuffersPerShaderStage)
      refuse(`binds at most ${limits.maxStorageBuffersPerShaderStage} buffers`, `${buffers.length}`);
    if (largest > most)
      refuse(`binds at most ${Math.floor(most / MIB)} MiB in one buffer`, `${Math.ceil(largest / MIB)} MiB`);
  }
  return adapter.requestDevice({
    requiredFeatures: FEATURES.filter((feature) => features.has(feature)),
    requiredLimits: Object.fromEntries(LIMITS.map((name) => [name, limits[name]])),
  });
}
