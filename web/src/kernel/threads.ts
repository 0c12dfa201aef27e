// Switches between the stacks of Python's threads. tablab/_kernel/threads/turns.py says when.
import type { PyCallable } from "pyodide/ffi";
import type { Runtime } from "./runtime";
import suspensionBytes from "./suspension.wat";

/** Added by packaging/threads.wat. */
interface Exports {
  set_thread_hooks(park: number, unpark: number, errors: number, signal: number): void;
  set_thread_ident(ident: number): void;
  innermost_check(): number;
  set_innermost_check(check: number): void;
}

const CHECK_WORDS = 2;
const FIRST_CHECK = 0xffffffff;
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;
/** Python looks for signals far more often than the clock is worth reading. */
const LOOKS_PER_READING = 16;

/** Messages to oneself would be taken in a row, and keep the page's own waiting. */
function soon(callback: () => void): void {
  const tasks = Reflect.get(globalThis, "scheduler");
  if (tasks) tasks.postTask(callback);
  else setTimeout(callback);
}

const alarm = { signal: 0, isSet: false, due: 0, period: 0, looks: 0 };

/** Lets the alarm be among the signals that Python looks for. */
export function interceptSignals(env: object): void {
  const name = "_Py_CheckEmscriptenSignals_Helper";
  const pending: () => number = Reflect.get(env, name);
  function ringing(): number {
    if (++alarm.looks < LOOKS_PER_READING) return 0;
    alarm.looks = 0;
    if (performance.now() < alarm.due) return 0;
    alarm.due = performance.now() + alarm.period;
    return alarm.signal;
  }
  const either = () => pending() || (alarm.isSet ? ringing() : 0);
  Reflect.set(env, name, Object.assign(either, pending));
}

/** `failure` gives the value by which Pyodide knows that a stack could not be suspended. */
export function guardSuspension(env: object, failure: () => unknown): void {
  if (!("Suspending" in WebAssembly)) return;
  const pyodide = { suspend: Reflect.get(env, "syncifyHandler"), failure };
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(suspensionBytes), {
    pyodide,
  });
  Reflect.set(env, "syncifyHandler", Object.assign(exports.suspend, { sig: pyodide.suspend.sig }));
}

export function createThreads({ _module: module }: Runtime, wasm: WebAssembly.Exports) {
  const exports = wasm as unknown as Exports;
  /** By turn, what makes a stack fit to go on. */
  const suspended = new Map<number, () => void>();
  let schedule = soon;
  let chooseTurn: () => number | undefined;
  let runThread: PyCallable;
  let timer: ReturnType<typeof setTimeout> | undefined;
  let isPosted = false;

  /** Empties the recursion guard's list, and gives a function that puts it back. */
  function setChecksAside(): () => void {
    const last = exports.innermost_check() >>> 2;
    let first = last;
    while (module.HEAPU32[first] !== FIRST_CHECK) first -= CHECK_WORDS;
    const checks = module.HEAPU32.slice(first, last + CHECK_WORDS);
    exports.set_innermost_check(first * 4);
    return () => {
      module.HEAPU32.set(checks, first);
      exports.set_innermost_check(last * 4);
    };
  }

  /** Pyodide would first turn the event loop, which must stand still while a cell is blocked. */
  function launch(): void {
    schedule = queueMicrotask;
    runThread.callPromising().then(dispatch, module.API.on_fatal);
    schedule = soon;
  }

  function dispatch(): void {
    try {
      const turn = chooseTurn();
      if (turn === undefined) return;
      (suspended.get(turn) ?? launch)();
      suspended.delete(turn);
    } catch (error) {
      module.API.on_fatal(error);
    }
  }

  return {
    can_switch: () => module.jspiSupported,
    set_ident: exports.set_thread_ident,
    set_hooks(park: number, unpark: number, errors: number, signal: number): void {
      exports.set_thread_hooks(park, unpark, errors, signal);
      alarm.signal = signal;
    },
    connect(choose: () => number | undefined, run: PyCallable): void {
      chooseTurn = choose;
      runThread = run;
      // Pyodide starts its tasks in batches, so the next would run as soon as one was blocked.
      const { scheduleCallback } = module.API;
      module.API.scheduleCallback = (callback, milliseconds) =>
        milliseconds ? scheduleCallback(callback, milliseconds) : schedule(callback);
    },

    set_aside(turn: number): void {
      suspended.set(turn, setChecksAside());
    },
    take_back(turn: number): void {
      suspended.get(turn)?.();
      suspended.delete(turn);
    },
    dispatch_next: () => queueMicrotask(dispatch),

    /** Signals the running code after this time, and then at each `interval`. */
    set_alarm(milliseconds: number, interval: number): void {
      alarm.isSet = Number.isFinite(milliseconds);
      [alarm.due, alarm.period] = [performance.now() + milliseconds, interval];
    },
    /** Chooses a turn after this time, if the event loop is turning by then. */
    dispatch_in(milliseconds: number): void {
      clearTimeout(timer);
      if (milliseconds === Number.POSITIVE_INFINITY) return;
      if (milliseconds > 0) {
        timer = setTimeout(dispatch, Math.min(Math.ceil(milliseconds), LONGEST_TIMEOUT_MS));
      } else if (!isPosted) {
        isPosted = true;
        soon(() => {
          isPosted = false;
          dispatch();
        });
      }
    },
  };
}
