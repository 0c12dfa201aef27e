// Compiles pipelines in the background, and keeps each layout while a pipeline uses it.
import type { GpuReport } from "../shared/messages";

/** Bind groups by buffer id, one level for each binding. */
export interface GroupTree {
  group?: GPUBindGroup;
  next?: Map<number, GroupTree>;
}

export interface Layout {
  key: string;
  users: number;
  group: GPUBindGroupLayout;
  pipeline: GPUPipelineLayout;
  groups: GroupTree;
}

export interface Pipeline {
  layout: Layout;
  /** Null after a failed compile. */
  compiled: GPUComputePipeline | null;
  compiling: Promise<void> | null;
}

export class Pipelines {
  readonly byId = new Map<number, Pipeline>();
  readonly layouts = new Map<string, Layout>();
  finished: GpuReport["compilations"] = [];

  constructor(private readonly device: GPUDevice) {}

  compile(id: number, code: string, bindings: number, writable: number): void {
    const layout = this.layoutFor(bindings, writable);
    const pipeline: Pipeline = { layout, compiled: null, compiling: null };
    this.byId.set(id, pipeline);
    pipeline.compiling = this.build(id, pipeline, code);
  }

  release(id: number): void {
    const layout = this.byId.get(id)?.layout;
    this.byId.delete(id);
    if (layout && --layout.users === 0) this.layouts.delete(layout.key);
  }

  private async build(id: number, pipeline: Pipeline, code: string): Promise<void> {
    const started = performance.now();
    // A bad shader is this pipeline's failure alone, not its batch's.
    this.device.pushErrorScope("validation");
    const module = this.device.createShaderModule({ code });
    const moduleError = this.device.popErrorScope().catch(() => null);
    let error: string | null = null;
    try {
      pipeline.compiled = await this.device.createComputePipelineAsync({
        layout: pipeline.layout.pipeline,
        compute: { module, entryPoint: "main" },
      });
    } catch (problem) {
      error = ((await moduleError)?.message ?? String(problem)).slice(0, 4000);
    }
    pipeline.compiling = null;
    this.finished.push({ pipeline: id, milliseconds: performance.now() - started, error });
  }

  private layoutFor(bindings: number, writable: number): Layout {
    const key = `${bindings}:${writable}`;
    let layout = this.layouts.get(key);
    if (!layout) {
      const buffers: GPUBufferBindingLayout[] = [{ type: "uniform", hasDynamicOffset: true }];
      for (let i = 0; i < bindings; i++) {
        buffers.push({ type: (writable >> i) & 1 ? "storage" : "read-only-storage" });
      }
      const visibility = GPUShaderStage.COMPUTE;
      const entries = buffers.map((buffer, binding) => ({ binding, visibility, buffer }));
      const group = this.device.createBindGroupLayout({ entries });
      const pipeline = this.device.createPipelineLayout({ bindGroupLayouts: [group] });
      layout = { key, users: 0, group, pipeline, groups: {} };
      this.layouts.set(key, layout);
    }
    layout.users++;
    return layout;
  }
}
