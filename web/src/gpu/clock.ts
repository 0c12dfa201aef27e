// Times single passes with timestamp queries, for the profiler.

const PAIR_BYTES = 16;

export class Clock {
  readonly writes: GPUComputePassTimestampWrites;
  private readonly resolved: GPUBuffer;

  constructor(device: GPUDevice) {
    const querySet = device.createQuerySet({ type: "timestamp", count: 2 });
    this.writes = { querySet, beginningOfPassWriteIndex: 0, endOfPassWriteIndex: 1 };
    const usage = GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC;
    this.resolved = device.createBuffer({ size: PAIR_BYTES, usage });
  }

  /** Stores the start and end of the pass that just ended as pair `index` of `target`. */
  store(encoder: GPUCommandEncoder, target: GPUBuffer, index: number): void {
    encoder.resolveQuerySet(this.writes.querySet, 0, 2, this.resolved, 0);
    encoder.copyBufferToBuffer(this.resolved, 0, target, index * PAIR_BYTES, PAIR_BYTES);
  }
}
