/** A plan of Python's, loaded on a device. It makes the launches as they are listed, and decides nothing. */

import type { LaunchPlan, PlanShader } from "../../../protocol";
import { fromBase64 } from "../../../ui/format";

/** Browsers round their clocks to as much as 0.1 ms, so a sample repeats its launches until it is long. */
const SHORTEST_SAMPLE_US = 4000;
const [MOST_REPEATS, MOST_SAMPLES, FEWEST_SAMPLES] = [2048, 11, 3];

interface Step {
  pipeline: GPUComputePipeline;
  bindings: GPUBindGroup;
  grid: [number, number, number];
  written: GPUBuffer[];
}

export class Execution {
  readonly hasClock: boolean;
  private readonly buffers: GPUBuffer[];
  private steps: Step[] = [];

  private constructor(
    private readonly device: GPUDevice,
    private readonly plan: LaunchPlan,
  ) {
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    this.buffers = plan.buffers.map(({ size }) => device.createBuffer({ size, usage }));
    this.hasClock = device.features.has("timestamp-query");
  }

  static async load(device: GPUDevice, plan: LaunchPlan): Promise<Execution> {
    device.pushErrorScope("out-of-memory");
    const loaded = new Execution(device, plan);
    if (await device.popErrorScope())
      throw new Error("The GPU has too little memory for this run. Use smaller dimensions.");
    const pipelines = await Promise.all(plan.shaders.map((shader) => compile(device, shader)));
    loaded.steps = plan.launches.map(({ shader, buffers, uniform, grid }) => {
      const [pipeline, data] = [pipelines[shader] as GPUComputePipeline, fromBase64(uniform)];
      const usage = GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST;
      const scalars = device.createBuffer({ size: data.length, usage });
      device.queue.writeBuffer(scalars, 0, data);
      const bound = buffers.map((at) => loaded.buffer(at));
      const entries = [...bound, scalars].map((buffer, binding) => ({ binding, resource: { buffer } }));
      const bindings = device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
      return { pipeline, bindings, grid, written: bound.filter((_, at) => plan.shaders[shader]?.writes[at]) };
    });
    return loaded;
  }

  async outputs(): Promise<Uint8Array<ArrayBuffer>[]> {
    this.fill();
    await this.submit(this.steps, 1);
    return Promise.all(this.plan.outputs.map(({ buffer, size }) => this.read(this.buffer(buffer), size)));
  }

  /** What each launch leaves in the buffers that it writes, until `room` bytes are used up. */
  async written(room: number): Promise<Uint8Array<ArrayBuffer>[]> {
    this.fill();
    const found = [];
    for (const step of this.steps) {
      room -= step.written.reduce((sum, buffer) => sum + buffer.size, 0);
      if (room < 0) break;
      await this.submit([step], 1);
      for (const buffer of step.written) found.push(await this.read(buffer, buffer.size));
    }
    return found;
  }

  /** Microseconds for the launches from `first` to before `end`, in as many samples as the budget allows. */
  async sample(first: number, end: number, budgetMs: number): Promise<number[]> {
    const [steps, deadline] = [this.steps.slice(first, end), performance.now() + budgetMs];
    let repeats = 1;
    let time = await this.time(steps, repeats);
    while (time < SHORTEST_SAMPLE_US && repeats * steps.length < MOST_REPEATS && steps.length) {
      repeats *= 4;
      time = await this.time(steps, repeats);
    }
    const samples = [time];
    const wanted = () =>
      performance.now() < deadline ? MOST_SAMPLES : time < 1e3 * budgetMs ? FEWEST_SAMPLES : 1;
    while (samples.length < wanted()) samples.push(await this.time(steps, repeats));
    return samples.map((each) => each / repeats);
  }

  private buffer(at: number): GPUBuffer {
    return this.buffers[at] as GPUBuffer;
  }

  private fill(): void {
    for (const [at, { data }] of this.plan.buffers.entries())
      if (data) this.device.queue.writeBuffer(this.buffer(at), 0, fromBase64(data));
  }

  private async time(steps: Step[], repeats: number): Promise<number> {
    if (!this.hasClock) {
      const started = performance.now();
      await this.submit(steps, repeats);
      return (performance.now() - started) * 1e3;
    }
    const querySet = this.device.createQuerySet({ type: "timestamp", count: 2 });
    const usage = GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC;
    const stamps = this.device.createBuffer({ size: 16, usage });
    await this.submit(steps, repeats, { querySet, beginningOfPassWriteIndex: 0, endOfPassWriteIndex: 1 });
    const encoder = this.device.createCommandEncoder();
    encoder.resolveQuerySet(querySet, 0, 2, stamps, 0);
    this.device.queue.submit([encoder.finish()]);
    const [start = 0n, end = 0n] = new BigInt64Array((await this.read(stamps, 16)).buffer);
    querySet.destroy();
    return Math.max(Number(end - start), 0) / 1e3;
  }

  private async submit(steps: Step[], repeats: number, timestampWrites?: GPUComputePassTimestampWrites) {
    this.device.pushErrorScope("validation");
    const encoder = this.device.createCommandEncoder();
    const pass = encoder.beginComputePass({ timestampWrites });
    for (let round = 0; round < repeats; round++)
      for (const { pipeline, bindings, grid } of steps) {
        pass.setPipeline(pipeline);
        pass.setBindGroup(0, bindings);
        pass.dispatchWorkgroups(...grid);
      }
    pass.end();
    this.device.queue.submit([encoder.finish()]);
    const [error] = await Promise.all([this.device.popErrorScope(), this.device.queue.onSubmittedWorkDone()]);
    if (error) throw new Error(`This browser's WebGPU refuses a launch: ${error.message}`);
  }

  private async read(buffer: GPUBuffer, size: number): Promise<Uint8Array<ArrayBuffer>> {
    const padded = Math.ceil(size / 4) * 4;
    const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
    const staging = this.device.createBuffer({ size: padded, usage });
    const encoder = this.device.createCommandEncoder();
    encoder.copyBufferToBuffer(buffer, 0, staging, 0, padded);
    this.device.queue.submit([encoder.finish()]);
    await staging.mapAsync(GPUMapMode.READ).catch((error) => {
      throw new Error(`The GPU was lost, as it is when a kernel runs for too long. ${error.message}`);
    });
    const bytes = new Uint8Array(staging.getMappedRange().slice(0, size));
    staging.destroy();
    return bytes;
  }
}

/** An inferred layout would leave out any buffer that the kernel does not use. */
function compile(device: GPUDevice, { name, source, writes, computes }: PlanShader) {
  const storage = writes.map((each): GPUBufferBindingType => (each ? "storage" : "read-only-storage"));
  const types = [...storage, "uniform" as const];
  const entries = types.map((type, binding) => ({
    binding,
    visibility: GPUShaderStage.COMPUTE,
    buffer: { type },
  }));
  const module = device.createShaderModule({ code: source });
  const layout = device.createPipelineLayout({
    bindGroupLayouts: [device.createBindGroupLayout({ entries })],
  });
  return device
    .createComputePipelineAsync({ layout, compute: { module, entryPoint: name } })
    .catch(async (error) => {
      const reason =
        (await module.getCompilationInfo()).messages.find((each) => each.type === "error") ?? error;
      throw new Error(
        `This browser's adapter refuses the kernel ${name}, for ${computes}: ${reason.message.split("\n")[0]}`,
      );
    });
}
