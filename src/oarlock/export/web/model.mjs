// A neural network, exported by Oarlock for Node and browsers. Its interface is in model.d.mts.

const FACTS = __FACTS__;

const ARRAYS = {
  float32: Float32Array,
  int64: BigInt64Array,
  int32: Int32Array,
  uint8: Uint8Array,
  bool: Uint8Array,
};
const [OK, SMALL_ARENA, BAD_SHAPE, SMALL_OUTPUT] = [0, 5, 8, 9];
const PAGE_BYTES = 2 ** 16;
const ALIGNMENT = 128;
const STACK_BYTES = 2 ** 20;
const USUAL_THREADS = 4;
// A module whose one function uses f32x4.relaxed_madd.
const RELAXED_PROBE = [
  0, 97, 115, 109, 1, 0, 0, 0, 1, 6, 1, 96, 1, 123, 1, 123, 3, 2, 1, 0, 10, 13, 1, 11, 0, 32, 0, 32, 0, 32, 0, 253, 133,
  2, 11,
];

const isNode = Boolean(globalThis.process?.versions?.node) && globalThis.process.type !== "renderer";
const fromNode = (name) => import(/* webpackIgnore: true */ /* @vite-ignore */ `node:${name}`);
const kindOf = (value) => Object.prototype.toString.call(value).slice(8, -1);
const spell = (shape) => `[${shape.map((size) => (size === -1 ? "?" : size)).join(", ")}]`;
const itemsIn = (shape) => shape.reduce((items, size) => items * size, 1);

export async function load({ threads, wasm, weights, onProgress } = {}) {
  if (threads !== undefined && !(Number.isInteger(threads) && threads >= 1 && threads <= FACTS.mostThreads)) {
    throw new RangeError(`threads must be a whole number from 1 to ${FACTS.mostThreads}, not ${threads}`);
  }
  wasm ??= WebAssembly.validate(Uint8Array.from(RELAXED_PROBE))
    ? new URL("./model.relaxed.wasm", import.meta.url)
    : new URL("./model.wasm", import.meta.url);
  weights ??= new URL("./model.weights", import.meta.url);
  const [module, contents] = await Promise.all([
    compile(wasm),
    read(weights, (loaded) => onProgress?.({ loaded, total: FACTS.weightsBytes })),
  ]);
  const memory = new Memory();
  const { exports } = await WebAssembly.instantiate(module, { env: { memory: memory.wasm } });
  memory.top = exports.__heap_base.value;
  const helpers = await startHelpers(threads);
  const session = new Session(exports, memory, helpers);
  try {
    session.open(module, contents, nameOf(weights));
  } catch (error) {
    session.close();
    throw error;
  }
  return new Model(session);
}

// ---- Files ----

const isPlace = (source) => typeof source === "string" || source instanceof URL;
const nameOf = (source) => (isPlace(source) ? String(source) : "the given bytes");

async function read(source, onProgress = () => {}) {
  let bytes;
  if (isPlace(source)) {
    try {
      const isFile = isNode && !/^(https?|data|blob):/i.test(source);
      bytes = await (isFile ? readFile(source) : download(source, onProgress));
    } catch (cause) {
      throw new Error(`can't read ${source}: ${cause.message}`, { cause });
    }
  } else if (ArrayBuffer.isView(source)) {
    bytes = new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  } else if (kindOf(source) === "ArrayBuffer") {
    bytes = new Uint8Array(source);
  } else {
    throw new TypeError(`a file must be a URL, a path or bytes, not ${kindOf(source)}`);
  }
  onProgress(bytes.length);
  return bytes;
}

async function readFile(place) {
  return (await fromNode("fs/promises")).readFile(/^file:/i.test(place) ? new URL(place) : place);
}

async function download(url, onProgress) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  let loaded = 0;
  const counter = new TransformStream({
    transform(chunk, next) {
      onProgress((loaded += chunk.length));
      next.enqueue(chunk);
    },
  });
  return new Uint8Array(await new Response(response.body.pipeThrough(counter)).arrayBuffer());
}

async function compile(source) {
  const module = await WebAssembly.compile(await read(source)).catch((cause) => {
    throw new Error(`can't compile ${nameOf(source)}: ${cause.message}`, { cause });
  });
  if (!WebAssembly.Module.exports(module).some(({ name }) => name === FACTS.identity)) {
    throw new Error(`${nameOf(source)} wasn't exported with this model.mjs. A cache may hold an older one`);
  }
  return module;
}

// ---- Memory ----

/** Hands out addresses from `top` upwards. Putting `top` back frees them. */
class Memory {
  top = 0;

  constructor() {
    // Shared memory reserves all of its addresses at once, and a phone may refuse so many.
    for (this.limit = FACTS.mostBytes; !this.wasm;) {
      try {
        const maximum = this.limit / PAGE_BYTES;
        this.wasm = new WebAssembly.Memory({ initial: FACTS.firstPages, maximum, shared: true });
      } catch (error) {
        if ((this.limit /= 2) < FACTS.mostBytes / 8) throw error;
      }
    }
  }

  take(bytes) {
    const address = Math.ceil(this.top / ALIGNMENT) * ALIGNMENT;
    const end = address + bytes;
    const needs = `the model needs ${Math.ceil(end / 1e6)} MB of memory for this`;
    if (end > this.limit) throw new RangeError(`${needs}, and WebAssembly has ${Math.floor(this.limit / 1e6)} MB`);
    const pages = Math.ceil((end - this.wasm.buffer.byteLength) / PAGE_BYTES);
    try {
      if (pages > 0) this.wasm.grow(pages);
    } catch (cause) {
      throw new RangeError(`${needs}, which the system refuses`, { cause });
    }
    this.top = end;
    return address;
  }

  copy(view) {
    const address = this.take(view.byteLength);
    this.view(Uint8Array, address, view.byteLength).set(new Uint8Array(view.buffer, view.byteOffset, view.byteLength));
    return address;
  }

  view(Kind, address, length) {
    return new Kind(this.wasm.buffer, address, length);
  }

  text(address) {
    const bytes = this.view(Uint8Array, address);
    return String.fromCharCode(...bytes.subarray(0, bytes.indexOf(0)));
  }
}

// ---- Threads ----

// As text, so that it works from a bundle or another origin too. It waits here, since WebAssembly's own instruction
// for that overwrites a variable in Node 20.
const SERVE = `({ module, memory, stack, thread, runs }) => {
  const { exports } = new WebAssembly.Instance(module, { env: { memory } });
  exports.__stack_pointer.value = stack;
  for (let seen = 0; ; exports.help(thread)) {
    Atomics.wait(runs, 0, seen);
    seen = Atomics.load(runs, 0);
  }
}`;
const NODE_HELPER = `import("node:worker_threads").then(({ parentPort }) => {
  parentPort.once("message", ${SERVE});
  parentPort.postMessage("ready");
})`;
const WEB_HELPER = `onmessage = ({ data }) => (${SERVE})(data); postMessage("ready")`;

/** The workers that could be started. A page's security policy may allow none. */
async function startHelpers(threads) {
  if (!isNode && !globalThis.crossOriginIsolated) return [];
  const cores = isNode ? (await fromNode("os")).availableParallelism() : navigator.hardwareConcurrency || 1;
  const length = (threads ?? Math.min(cores, USUAL_THREADS)) - 1;
  const tries = await Promise.allSettled(Array.from({ length }, isNode ? startNodeHelper : startWebHelper));
  return tries.flatMap(({ value }) => value ?? []);
}

async function startNodeHelper() {
  const worker = new (await fromNode("worker_threads")).Worker(NODE_HELPER, { eval: true, execArgv: [] });
  await new Promise((resolve, reject) => worker.once("message", resolve).once("error", reject));
  worker.unref(); // So the process can end.
  return worker;
}

async function startWebHelper() {
  const url = URL.createObjectURL(new Blob([WEB_HELPER], { type: "text/javascript" }));
  try {
    const worker = new Worker(url);
    await new Promise((onmessage, onerror) => Object.assign(worker, { onmessage, onerror }));
    return worker;
  } finally {
    URL.revokeObjectURL(url);
  }
}

// ---- Running ----

/** The C interface. It takes and gives `{ data, shape }` for each of its ports, of which LoD's offsets are some. */
class Session {
  /** What the largest runs have needed. */
  #room = { arena: 0, outputs: FACTS.outputs.map(() => 0) };

  constructor(exports, memory, helpers) {
    Object.assign(this, { exports, memory, helpers, threads: helpers.length + 1 });
  }

  open(module, weights, source) {
    const { exports, memory, threads } = this;
    const stacks = this.helpers.map(() => memory.take(STACK_BYTES) + STACK_BYTES);
    const address = memory.copy(weights);
    const status = exports.open(address, weights.length, memory.take(exports.sessionBytes(threads) >>> 0), threads);
    if (status !== OK) throw new Error(`can't use ${source}: ${memory.text(exports.explain(status))}`);
    this.runs = memory.view(Int32Array, memory.take(4), 1);
    this.helpers.forEach((worker, index) =>
      worker.postMessage({ module, memory: memory.wasm, stack: stacks[index], thread: index + 1, runs: this.runs }),
    );
    this.bottom = memory.top;
  }

  run(inputs) {
    const { exports, memory } = this;
    memory.top = this.bottom;
    inputs.forEach(({ data, shape }, index) => {
      this.#array(index).place.set([memory.copy(data), data.byteLength]);
      this.#array(index).shape.set(shape.map(BigInt));
    });
    const afterInputs = memory.top;
    const outputs = () => FACTS.outputs.map((_, index) => this.#array(inputs.length + index));
    for (let room = this.#room; ; memory.top = afterInputs) {
      outputs().forEach(({ place }, index) => place.set([memory.take(room.outputs[index]), room.outputs[index]]));
      const address = memory.take(room.arena);
      Atomics.add(this.runs, 0, 1);
      Atomics.notify(this.runs, 0);
      const status = exports.run(address, room.arena);
      if (status === OK) {
        this.#room = room;
        return outputs().map(({ place, shape }, index) => this.#result(FACTS.outputs[index], place[0], shape));
      }
      if (status !== SMALL_ARENA && status !== SMALL_OUTPUT) throw this.#refusal(status, inputs);
      const arena = status === SMALL_ARENA ? exports.needed() >>> 0 : room.arena;
      room = { arena, outputs: outputs().map(({ place }) => place[1]) };
    }
  }

  /** The two inputs that stand for a picture. */
  picture({ data, width, height, stride, format }) {
    const status = this.exports.picture(width, height, stride, FACTS.formats.indexOf(format));
    const picture = `a picture of ${width}x${height} in ${format}${stride ? `, with rows of ${stride} bytes,` : ""}`;
    if (status !== OK)
      throw new RangeError(`${picture} ${status === BAD_SHAPE ? "is too large" : "is empty, or its rows overlap"}`);
    const [[bytes], layout] = FACTS.inputs.map((port, index) => this.#shape(port, this.#array(index).shape));
    if (data.length < bytes) throw new RangeError(`${picture} has ${bytes} bytes, but its data has ${data.length}`);
    return [
      { data: data.subarray(0, bytes), shape: [bytes] },
      { data: new Uint8Array(), shape: layout },
    ];
  }

  close() {
    for (const worker of this.helpers) worker.terminate();
  }

  /** A `model_array`. Its place is an address and a count of bytes. */
  #array(index) {
    const address = this.exports.arrays() + index * 8 * (1 + FACTS.mostAxes);
    const shape = this.memory.view(BigInt64Array, address + 8, FACTS.mostAxes);
    return { place: this.memory.view(Uint32Array, address, 2), shape };
  }

  #shape(port, sizes) {
    return Array.from(sizes.subarray(0, port.shapes[0].length), Number);
  }

  #result(port, address, sizes) {
    const shape = this.#shape(port, sizes);
    return { data: this.memory.view(ARRAYS[port.dtype], address, itemsIn(shape)).slice(), shape };
  }

  #refusal(status, inputs) {
    if (status !== BAD_SHAPE) return new RangeError(this.memory.text(this.exports.explain(status)));
    const shapes = inputs.map(({ shape }, index) => `${FACTS.inputs[index].name} ${spell(shape)}`).join(", ");
    const given = FACTS.formats ? `a picture of ${inputs[1].shape[2]}x${inputs[1].shape[1]}` : shapes;
    return new RangeError(`the model can't run on ${given}: its layers don't fit that, or need over 2 GB for it`);
  }
}

const forgotten = new FinalizationRegistry((session) => session.close());
const ownPorts = (ports) => ports.filter(({ lodOf }) => lodOf < 0);
const INPUTS = FACTS.formats ? [{ name: "picture", dtype: "uint8", shapes: [] }] : ownPorts(FACTS.inputs);
const described = ({ name, dtype, shapes }) => ({ name, dtype, shapes: structuredClone(shapes) });
const lodLevels = (input) => FACTS.inputs.filter(({ lodOf }) => lodOf === input).length;

class Model {
  #session;
  inputs = INPUTS.map((port, index) => ({ ...described(port), lodLevels: lodLevels(index) }));
  outputs = ownPorts(FACTS.outputs).map(described);

  constructor(session) {
    this.#session = session;
    this.threads = session.threads;
    forgotten.register(this, session, this);
  }

  async run(inputs) {
    if (!this.#session) throw new Error("the model is closed");
    checkNames(inputs);
    let results;
    try {
      results = this.#session.run(FACTS.formats ? this.#session.picture(picture(inputs.picture)) : arrays(inputs));
    } catch (error) {
      if (error instanceof WebAssembly.RuntimeError) this.close(); // Or the helpers would spin for ever.
      throw error;
    }
    return ownPorts(FACTS.outputs).map(({ name }, index) => {
      const levels = results.filter(({ data }, level) => FACTS.outputs[level].lodOf === index && data.length);
      const lod = levels.map(({ data }) => Array.from(data, Number));
      return { name, ...results[index], ...(lod.length && { lod }) };
    });
  }

  close() {
    forgotten.unregister(this);
    this.#session?.close();
    this.#session = null;
  }
}

// ---- Checking inputs ----

function checkNames(inputs) {
  const names = INPUTS.map(({ name }) => name);
  const takes = `The model takes { ${names.map((name) => JSON.stringify(name)).join(", ")} }`;
  if (kindOf(inputs) !== "Object") throw new TypeError(`inputs go in an object, not ${kindOf(inputs)}. ${takes}`);
  for (const name of [...Object.keys(inputs), ...names]) {
    if (!names.includes(name)) throw new TypeError(`there is no input ${JSON.stringify(name)}. ${takes}`);
    if (!Object.hasOwn(inputs, name)) throw new TypeError(`the input ${JSON.stringify(name)} is missing. ${takes}`);
  }
}

function arrays(inputs) {
  const tensors = INPUTS.map((port) => tensor(port, inputs[port.name]));
  return [...tensors, ...INPUTS.flatMap(({ name }, index) => offsets(name, index, inputs[name].lod))];
}

function picture(given) {
  const { data, width, height, stride = 0, format = "rgba" } = given ?? {};
  if (
    !/^Uint8(Clamped)?Array$/.test(kindOf(data)) ||
    ![width, height, stride].every((x) => isCount(x) && x < 2 ** 31)
  ) {
    throw new TypeError("a picture must be like ImageData: { data, width, height }, with bytes and whole numbers");
  }
  if (!FACTS.formats.includes(format)) throw new TypeError(`a format is ${FACTS.formats.join(", ")}, not ${format}`);
  return { data, width, height, stride, format };
}

function tensor({ name, dtype, shapes }, given) {
  const input = `the input ${JSON.stringify(name)}`;
  const { data, shape } = given ?? {};
  if (!data || !shape) throw new TypeError(`${input} must be { data, shape }`);
  if (kindOf(data).replace("Clamped", "") !== ARRAYS[dtype].name) {
    throw new TypeError(`${input} is ${dtype}, so its data must be ${ARRAYS[dtype].name}, not ${kindOf(data)}`);
  }
  if (!Array.isArray(shape) || !Array.from(shape).every(isCount)) {
    throw new TypeError(`the shape of ${input} must be an array of whole numbers that aren't negative`);
  }
  const fits = (sizes) =>
    sizes.length === shape.length && sizes.every((size, axis) => [-1, shape[axis]].includes(size));
  if (!shapes.some(fits))
    throw new RangeError(`${input} must be ${shapes.map(spell).join(" or ")}, not ${spell(shape)}`);
  if (data.length !== itemsIn(shape)) {
    throw new RangeError(`${input} has ${data.length} items, but its shape ${spell(shape)} has ${itemsIn(shape)}`);
  }
  return { data, shape };
}

function offsets(name, index, lod = []) {
  const levels = lodLevels(index);
  const isLevel = (level) => Array.isArray(level) && Array.from(level).every(isCount);
  if (!Array.isArray(lod) || lod.length !== levels || !Array.from(lod).every(isLevel)) {
    const wanted = levels ? `a lod with ${levels} of these: [0, ..., the number of rows]` : "no lod";
    throw new TypeError(`the input ${JSON.stringify(name)} takes ${wanted}`);
  }
  return lod.map((level) => ({ data: BigInt64Array.from(level, BigInt), shape: [level.length] }));
}

function isCount(number) {
  return Number.isSafeInteger(number) && number >= 0;
}
