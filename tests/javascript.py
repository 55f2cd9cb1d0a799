"""Runs an export for wasm32 in Node, and serves one to Chromium."""

import json
import runpy
import shutil
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from toolchains import export

EXAMPLE = Path(__file__).parents[1] / "examples" / "web_ocr"
RUN_ARRAYS = """
const kinds = { float32: Float32Array, int64: BigInt64Array, int32: Int32Array, uint8: Uint8Array, bool: Uint8Array };
const read = (file, dtype) => new kinds[dtype](Uint8Array.from(fs.readFileSync(file)).buffer);
const model = await load({ threads: given.threads, wasm: given.wasm ?? undefined }), inputs = {};
let next = model.inputs.length;
model.inputs.forEach(({ name, dtype, lodLevels }, index) => {
  const lod = Array.from({ length: lodLevels }, () => Array.from(read(`in${next++}`, "int64"), Number));
  inputs[name] = { data: read(`in${index}`, dtype), shape: given.shapes[index], lod };
});
const outputs = await model.run(inputs);
const levels = outputs.flatMap(({ lod = [] }) => lod);
const offsets = levels.map((x) => ({ data: BigInt64Array.from(x, BigInt), shape: [x.length] }));
return [...outputs, ...offsets].map(({ data, shape }, index) => (fs.writeFileSync(`out${index}`, data), shape));
"""


@dataclass(frozen=True)
class Node:
    wasm: str | None = None
    """By default the module chooses."""

    def __str__(self):
        return self.wasm or "node"

    def build(self, source, folder, *options):
        export(source, "--target", "wasm32", "-o", folder, *options)

    def evaluate(self, folder, body, given=None, flags=()):
        """What a function returns that has `load`, `fs` and `given`. The process has to end by itself."""
        version = subprocess.run(["node", "--version"], capture_output=True, text=True, check=True).stdout
        if self.wasm == "model.relaxed.wasm" and int(version[1:].split(".")[0]) < 21:
            flags = [*flags, "--experimental-wasm-relaxed-simd"]
        head = f'import fs from "node:fs"; import {{ load }} from "./model.mjs"; const given = {json.dumps(given)};'
        (folder / "script.mjs").write_text(f"{head}\nconsole.log(JSON.stringify(await (async () => {{{body}}})()));")
        done = subprocess.run(["node", *flags, "script.mjs"], cwd=folder, capture_output=True, timeout=300)
        assert done.returncode == 0, done.stderr.decode()
        return json.loads(done.stdout)

    def run_arrays(self, folder, inputs, dtypes, threads=1):
        for index, x in enumerate(inputs):
            (folder / f"in{index}").write_bytes(x.tobytes())
        given = {"threads": threads, "wasm": self.wasm, "shapes": [x.shape for x in inputs]}
        outputs = enumerate(zip(dtypes, self.evaluate(folder, RUN_ARRAYS, given), strict=False))
        return [np.fromfile(folder / f"out{index}", dtype).reshape(shape) for index, (dtype, shape) in outputs]


NODE, PLAIN, RELAXED = Node(), Node("model.wasm"), Node("model.relaxed.wasm")


@contextmanager
def serving(folder, isolated=True):
    """Gives the address."""
    handler = runpy.run_path(str(EXAMPLE / "serve.py"))["IsolatingHandler"] if isolated else SimpleHTTPRequestHandler
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def start_chromium():
    """It finds no host but this one. Given the driver's path, Selenium neither fetches one nor reports its use."""
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "--headless", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1280,900", "--no-proxy-server"
    for flag in (*flags, "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"):
        options.add_argument(flag)
    driver = shutil.which("chromedriver")
    assert driver, "install chromium and chromium-driver"
    return webdriver.Chrome(options, webdriver.ChromeService(driver))
