// Measures the browser's stack and starts new ones, for tablab/_kernel/recursion.py.
import type { Runtime } from "./runtime";
import probeBytes from "./stack-probe.wat";

type Promising = (call: () => void) => () => Promise<void>;
/** Recurses by that many levels, and gives what `atBottom` then does. */
type Sample = (levels: number, atBottom: () => number) => number;

/** Added by packaging/interpreter.wat. */
interface Exports {
  set_stack_budget(bytes: number, mover: number): void;
  run_moved_frame(): void;
}

const SAMPLE_LEVELS = 30;

export async function createStackGuard({ _module: module }: Runtime, wasm: WebAssembly.Exports) {
  const exports = wasm as unknown as Exports;
  const probe = new WebAssembly.Instance(new WebAssembly.Module(probeBytes)).exports;
  const [levels, descend] = [probe.levels as WebAssembly.Global, probe.descend as () => void];
  const room = (): number => {
    levels.value = 0;
    try {
      descend();
    } catch {}
    return levels.value;
  };

  // Where stacks can be switched, cells run on one of their own, and JavaScript never does.
  const promising: Promising | undefined = Reflect.get(WebAssembly, "promising");
  const own = room();
  if (promising) levels.value = 0;
  await promising?.(descend)().catch(() => {});
  const cellsShare = levels.value / Math.max(own, room());

  const onNewStack = promising?.(exports.run_moved_frame);
  /** The frame's caller cannot wait for a promise, so nothing may suspend until it is done. */
  const moveFrame = (): void => {
    const { validSuspender } = module;
    const couldSuspend = validSuspender.value;
    validSuspender.value = false;
    onNewStack?.().catch(module.API.on_fatal);
    validSuspender.value = couldSuspend;
  };

  return {
    set_budget: exports.set_stack_budget,
    move_frame: onNewStack && moveFrame,
    /** How deep the sample could go in a cell. 0 if the probe was optimised along the way. */
    levels_that_fit(sample: Sample): number {
      const whole = sample(0, room);
      const perLevel = (whole - sample(SAMPLE_LEVELS, room)) / SAMPLE_LEVELS;
      return Math.abs(sample(0, room) - whole) < perLevel ? (cellsShare * whole) / perLevel : 0;
    },
  };
}
