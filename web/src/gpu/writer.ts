// Copies bytes into GPU buffers. Chromium's writeBuffer allocates and frees driver memory for large
// uploads, which makes them three times slower than going through buffers that are kept.
import { CHUNK_BYTES } from "../shared/staging";

const MOST_BUFFERS = 16;

export class Writer {
  private readonly mapped: GPUBuffer[] = [];
  private count = 0;

  constructor(private readonly device: GPUDevice) {}

  write(target: GPUBuffer, offset: number, bytes: Uint8Array): void {
    const { queue } = this.device;
    // Unmapping copies a whole buffer, however little of it was used.
    const isLarge = bytes.length >= CHUNK_BYTES / 2 && bytes.length <= CHUNK_BYTES;
    const staging = isLarge && this.take();
    if (!staging) {
      queue.writeBuffer(target, offset, bytes);
      // Only a submit lets the browser use its own staging memory again.
      if (isLarge) queue.submit([]);
      return;
    }
    new Uint8Array(staging.getMappedRange()).set(bytes);
    staging.unmap();
    const encoder = this.device.createCommandEncoder();
    encoder.copyBufferToBuffer(staging, 0, target, offset, bytes.length);
    queue.submit([encoder.finish()]);
    staging.mapAsync(GPUMapMode.WRITE).then(
      () => this.mapped.push(staging),
      () => this.count--,
    );
  }

  private take(): GPUBuffer | undefined {
    if (this.mapped.length || this.count === MOST_BUFFERS) return this.mapped.pop();
    const usage = GPUBufferUsage.MAP_WRITE | GPUBufferUsage.COPY_SRC;
    const buffer = this.device.createBuffer({ size: CHUNK_BYTES, usage, mappedAtCreation: true });
    this.count++;
    return buffer;
  }
}
