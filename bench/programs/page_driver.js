// Rides along in the real page, does the task that the address names, and reports the seconds.
// The clock starts with the navigation.

const find = (selector) => document.querySelector(selector);
const cell = (index) => document.querySelectorAll(".cell")[index];
const painted = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const now = () => performance.now() / 1000;

function until(condition) {
  return new Promise((resolve) => {
    const check = () => {
      const found = condition();
      if (!found) return;
      observer.disconnect();
      resolve(found);
    };
    const observer = new MutationObserver(check);
    observer.observe(document, { subtree: true, childList: true, attributes: true });
    check();
  });
}

async function run(index) {
  const button = await until(() => cell(index)?.querySelector(".run-button"));
  // An output from before would pass for the result, and give a time that was not earned.
  if (cell(index).querySelector(".output pre")) return -1;
  button.click();
  return Number((await until(() => cell(index).querySelector(".output pre"))).textContent);
}

const TASKS = {
  async idle() {
    await pause(500);
    return {};
  },

  bare() {
    const worker = new Worker("/assets/bench/bare_pyodide.js", { type: "module" });
    return new Promise((resolve) => worker.addEventListener("message", ({ data }) => resolve(data)));
  },

  async firstCell() {
    await until(() => find(".cm-content"));
    const editable = now();
    const value = await run(0);
    return { value, seconds: now(), editable };
  },

  async importTorch() {
    await run(0);
    const start = now();
    const value = await run(1);
    return { value, seconds: now() - start };
  },

  async open() {
    await until(() => find(".cm-content"));
    await painted();
    return { value: document.querySelectorAll(".cell").length, seconds: now() };
  },

  /** The mean time between those frames of the screen in which a live field shows a new state. */
  async liveField() {
    if (!find(".plot canvas")) (await until(() => cell(0)?.querySelector(".run-button"))).click();
    const canvas = await until(() => find(".plot canvas"));
    canvas.scrollIntoView();
    // The caption is written in the same task that draws the field.
    const shown = () => Number(find(".plot figcaption").textContent.split("t = ")[1]);
    const frames = [];
    for (let last = shown(); frames.length < 2 || now() - frames[0].at < 0.5; ) {
      await new Promise(requestAnimationFrame);
      if (shown() === last) continue;
      last = shown();
      frames.push({ at: now(), t: last });
    }
    const gaps = frames.slice(1).map(({ at }, index) => at - frames[index].at);
    const span = frames.at(-1).at - frames[0].at;
    const pace = (frames.at(-1).t - frames[0].t) / span;
    return { value: canvas.width, seconds: span / gaps.length, slowest: Math.max(...gaps), pace };
  },

  /** From a key to the frame that shows it, in the last cell, at five keys a second with autosave. */
  async typing() {
    await until(() => find(".kernel-state[data-state=idle]"));
    // Cells are built as they near the screen, so a notebook that was read through is the heavy case.
    const cells = [...document.querySelectorAll(".cell")];
    const last = cells.at(-1);
    for (const passed of cells.filter((node, index) => index % 5 === 0 || node === last)) {
      passed.scrollIntoView();
      await painted();
    }
    const editor = await until(() => last.querySelector(".cm-content"));
    editor.focus();
    const text = "total = first + second * 2 ";
    const times = [];
    for (const key of text) {
      await pause(200);
      const start = now();
      editor.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
      document.execCommand("insertText", false, key);
      await painted();
      times.push(now() - start);
    }
    await until(() => find(".save-state[data-state=saved]"));
    times.sort((a, b) => a - b);
    const value = Number(editor.textContent.startsWith(text));
    return { value, seconds: times[times.length >> 1], slowest: times.at(-1) };
  },
};

const task = TASKS[new URLSearchParams(location.search).get("task")];
// An empty answer asks for the task again, in the page as it is.
let next = "";
while (!next) {
  const body = JSON.stringify(await task());
  next = await (await fetch("/assets/bench/report", { method: "POST", body })).text();
}
location.replace(next);
