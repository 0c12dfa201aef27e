// Runs and times one peer's programs at the harness's request, as programs/agent.py does.

const LEAST_SAMPLES = 3;
const MOST_SAMPLES = 100;
const SLOW_SECONDS = 0.5;

const peer = import(`./${location.hash.slice(1)}.js`);
let trial = null;

const now = () => performance.now() / 1000;

async function run(repeat) {
  const started = now();
  const outputs = [];
  for (let i = 0; i < repeat; i++) outputs.push(await trial.step());
  await trial.wait?.(outputs);
  return { seconds: (now() - started) / repeat, outputs };
}

async function time(repeat) {
  const { seconds, outputs } = await run(repeat);
  trial.discard?.(outputs);
  return seconds;
}

const commands = {
  async describe() {
    const adapter = await navigator.gpu.requestAdapter({ powerPreference: "high-performance" });
    const { vendor, architecture, description } = adapter.info;
    const name = description || `${vendor} ${architecture}`;
    const { version, browser = navigator.userAgent } = await peer;
    return { version, browser, adapter: { name } };
  },

  async prepare({ entry, size }) {
    trial = await (await peer)[entry](size);
    const { seconds, outputs } = await run(1);
    const result = await trial.result(outputs[0]);
    return { first_step: seconds, result };
  },

  async sample({ repeat, seconds }) {
    // Beside so long a step the closing wait is nothing, and a loop of them would pass the limit.
    if (repeat > 1 && (await time(1)) >= SLOW_SECONDS) repeat = 1;
    const samples = [await time(repeat)];
    if (samples[0] * repeat < SLOW_SECONDS) {
      await time(repeat);
      samples.pop();
    }
    const deadline = now() + seconds;
    while (samples.length < LEAST_SAMPLES || (samples.length < MOST_SAMPLES && now() < deadline)) {
      samples.push(await time(repeat));
    }
    return { samples, notes: {} };
  },

  async release() {
    await trial?.release();
    trial = null;
    return {};
  },
};

async function answer(request) {
  try {
    const { answerInPython } = await peer;
    if (answerInPython && request.command !== "describe") return await answerInPython(request);
    return await commands[request.command](request);
  } catch (error) {
    return { error: `${error}\n${error?.stack ?? ""}` };
  }
}

for (let reply = null; ; ) {
  const response = await fetch("exchange", { method: "POST", body: JSON.stringify(reply) });
  reply = await answer(await response.json());
}
