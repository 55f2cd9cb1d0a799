// The worker that runs the models. It takes { number, picture }, and tells the page what happens.

import { findBoxes } from "./boxes.mjs";

const LINE_HEIGHT = 48;
const [NARROWEST_LINE, WIDEST_LINE] = [0.5, 100]; // Times its height.
const LEAST_SCORE = 0.5;
const UPRIGHT_BONUS = 0.05; // How much more surely a line must read the other way up.

const tell = (kind, facts) => postMessage({ kind, ...facts });
const loading = loadModels();
let newest;

loading.then(
  ({ detector }) => tell("ready", { threads: detector.threads }),
  ({ message }) => tell("broken", { message }),
);

onmessage = async ({ data: { number, picture } }) => {
  newest = number;
  const models = await loading.catch(() => null);
  if (!models) return;
  try {
    for await (const [kind, facts] of readPage(models, picture)) {
      tell(kind, { number, ...facts });
      await new Promise(setTimeout); // A newer picture may be waiting.
      if (number !== newest) return;
    }
  } catch ({ message }) {
    tell("failed", { number, message });
  }
};

async function loadModels() {
  const progress = new Map();
  const sum = (key) => [...progress.values()].reduce((bytes, file) => bytes + file[key], 0);
  const loadModel = async (name) => {
    const { load } = await import(`./models/${name}.mjs`);
    return load({
      onProgress(file) {
        if (progress.set(name, file).size === 2) tell("loading", { loaded: sum("loaded"), total: sum("total") });
      },
    });
  };
  const [detector, recogniser, keys] = await Promise.all([
    loadModel("det"),
    loadModel("rec"),
    fetch("models/keys.txt"),
  ]);
  if (!keys.ok) throw new Error(`can't read ${keys.url}`);
  const characters = ["", ...(await keys.text()).replace(/[\r\n]+$/, "").split(/\r?\n/), " "]; // 0 is the blank.
  return { detector, recogniser, characters };
}

async function* readPage(models, picture) {
  const start = performance.now();
  yield ["finding"];
  const [scores, placement] = await models.detector.run({ picture });
  const boxes = findBoxes(scores, placement);
  const page = await createImageBitmap(picture);
  for (const [index, box] of boxes.entries()) {
    yield ["reading", { index, count: boxes.length }];
    let line = await recognise(models, page, box);
    if (line.score + UPRIGHT_BONUS < 1) {
      const turned = await recognise(models, page, [...box.slice(2), ...box.slice(0, 2)]);
      if (turned.score > line.score + UPRIGHT_BONUS) line = turned;
    }
    if (line.score >= LEAST_SCORE) yield ["line", { box, ...line }];
  }
  yield ["done", { seconds: (performance.now() - start) / 1000 }];
}

async function recognise({ recogniser, characters }, page, [[x, y], right, , below]) {
  const [along, down] = [right, below].map((corner) => [corner[0] - x, corner[1] - y]);
  const ratio = Math.hypot(...along) / Math.hypot(...down);
  const width = Math.round(LINE_HEIGHT * Math.min(Math.max(ratio, NARROWEST_LINE), WIDEST_LINE));
  const context = new OffscreenCanvas(width, LINE_HEIGHT).getContext("2d", { willReadFrequently: true });
  context.imageSmoothingQuality = "high";
  context.setTransform(new DOMMatrix([...along, ...down, x, y]).scale(1 / width, 1 / LINE_HEIGHT).inverse());
  context.drawImage(page, 0, 0);
  const [scores] = await recogniser.run({ picture: context.getImageData(0, 0, width, LINE_HEIGHT) });
  return decode(scores, characters);
}

/** The likeliest character at each step, less blanks and repeats. */
function decode({ data, shape: [, steps, classes] }, characters) {
  if (classes !== characters.length) throw new Error("keys.txt isn't the recogniser's dictionary");
  let [text, sum, count, previous] = ["", 0, 0, 0];
  for (let step = 0; step < steps; step++) {
    const scores = data.subarray(step * classes, (step + 1) * classes);
    const best = scores.reduce((best, score, index) => (score > scores[best] ? index : best), 0);
    if (best && best !== previous) [text, sum, count] = [text + characters[best], sum + scores[best], count + 1];
    previous = best;
  }
  return { text, score: count && sum / count };
}
