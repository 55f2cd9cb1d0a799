// Times one model in Oarlock and in onnxruntime-web, in turns, for web.py. With 0 threads, each takes its default.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { setTimeout as rest } from "node:timers/promises";
import { pathToFileURL } from "node:url";

const [WARMING_TURNS, TURNS, TURN_MS, REST_MS] = [3, 9, 250, 100];
const { folder, onnx, peer, shape, threads } = JSON.parse(process.argv[2]);
const data = new Float32Array(Uint8Array.from(readFileSync(`${folder}/in.bin`)).buffer);

async function oarlock() {
  const { load } = await import(pathToFileURL(`${folder}/model.mjs`));
  const model = await load(threads ? { threads } : {});
  return { threads: model.threads, run: async () => (await model.run({ [model.inputs[0].name]: { data, shape } }))[0] };
}

async function onnxruntime() {
  const ort = createRequire(`${peer}/`)("onnxruntime-web");
  if (threads) ort.env.wasm.numThreads = threads;
  const session = await ort.InferenceSession.create(readFileSync(onnx), { logSeverityLevel: 3 });
  const inputs = { [session.inputNames[0]]: new ort.Tensor("float32", data, shape) };
  return { threads: ort.env.wasm.numThreads, run: async () => (await session.run(inputs))[session.outputNames[0]] };
}

/** The median time of a run. The rest lets the other's threads fall asleep, and V8 finish optimising. */
async function turn({ run }) {
  await rest(REST_MS);
  const times = [];
  for (const end = performance.now() + TURN_MS; performance.now() < end;) {
    const start = performance.now();
    await run();
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[times.length >> 1];
}

const engines = [];
for (const open of [oarlock, onnxruntime]) {
  const start = performance.now();
  const engine = await open();
  engines.push({ ...engine, answer: (await engine.run()).data, start: performance.now() - start, turns: [] });
  await rest(5 * REST_MS);
}
const [got, want] = engines.map(({ answer }) => answer);
const tolerance = 1e-3 * want.reduce((most, y) => Math.max(most, Math.abs(y)), 1);
if (got.length !== want.length || !got.every((y, index) => Math.abs(y - want[index]) <= tolerance)) {
  throw new Error("the engines' answers differ");
}
for (let round = -WARMING_TURNS; round < TURNS; round++) {
  for (const engine of engines) {
    const time = await turn(engine);
    if (round >= 0) engine.turns.push(time);
  }
}
console.log(JSON.stringify(engines, ["threads", "start", "turns"]));
process.exit();
