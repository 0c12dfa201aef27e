// Browsers notice finished GPU work late, Chromium on a 2 ms timer and Firefox on a 100 ms one.

const GAP_MS = 0.1;
const EAGER_MS = 5;
const LONGEST_NAP_MS = 10;
const MOST_UNANSWERED = 3;
// Any command makes Chromium look. Other browsers need a submit, which holds up later GPU work.
const NEEDS_SUBMITS = !navigator.userAgent.includes("Chrome/");

const napWord = new Int32Array(new SharedArrayBuffer(4));
const turns = new MessageChannel();
let waitingSince = 0;

/** Lets the replies that have arrived be handled. */
function nextTurn(): Promise<unknown> {
  return new Promise((resolve) => {
    turns.port1.onmessage = resolve;
    turns.port2.postMessage(null);
  });
}

/** Part of the awaited work is done, so the rest is near. */
export function noteProgress(): void {
  waitingSince = performance.now();
}

/** Polls so as to be a hundredth late at most. Long waits thereby spare the CPU. */
export async function pollUntil<T>(device: GPUDevice, work: Promise<T>): Promise<T> {
  let settled = false;
  const settle = () => {
    settled = true;
  };
  work.then(settle, settle);
  noteProgress();
  let polled = waitingSince;
  let submitAfter = EAGER_MS;
  let unanswered = 0;
  const answer = () => unanswered--;
  while (!settled) {
    const now = performance.now();
    const waited = now - waitingSince;
    if (now - polled >= Math.max(GAP_MS, waited / 100)) {
      polled = now;
      if (NEEDS_SUBMITS || waited > submitAfter) {
        device.queue.submit([]);
        submitAfter = 2 * waited;
      } else if (unanswered < MOST_UNANSWERED) {
        unanswered++;
        device.pushErrorScope("validation");
        device.popErrorScope().then(answer, answer);
      }
    }
    await nextTurn();
    if (!settled && waited > EAGER_MS) {
      Atomics.wait(napWord, 0, 0, Math.min(waited / 100, LONGEST_NAP_MS));
    }
  }
  return work;
}
