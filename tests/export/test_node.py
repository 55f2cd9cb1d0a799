"""An export for wasm32 gives the frameworks' answers in Node, and clear errors."""

import re
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from javascript import NODE, PLAIN, RELAXED
from pixels import random_pixels
from recordings import RECORDED, assert_same, read_recordings
from toolchains import shape_flags

import oarlock
from oarlock.cli import main
from oarlock.cli.demo import MODEL
from oarlock.ops.pictures import PixelFormat

CHOSEN = re.compile(r"caffe_nets.*:a_(residual_classifier|segmenter)|paddle3:encoder|paddle2:multiclass_nms_defaults")
INPUT = 'layer { name: "data" type: "Input" top: "data" input_param { shape { dim: 1 dim: 3 dim: 8 dim: 8 } } }'
RELAY = INPUT + """layer { name: "relu" type: "ReLU" bottom: "data" top: "a \\"</script>'`${x}` __INPUTS__" }"""
REFUSALS = """
const refusal = async (call) => call().then(() => "accepted", ({ name, message }) => `${name}: ${message}`);
const image = (...shape) => ({ data: new Float32Array(shape.reduce((a, b) => a * b)), shape });
"""


@pytest.fixture(scope="module")
def paddle():
    with np.load(RECORDED.parent / "data" / "demo_paddle.npz") as recorded:
        return recorded["image"], recorded["probabilities"]


@pytest.fixture(scope="module")
def recogniser(tmp_path_factory):
    NODE.build(MODEL, folder := tmp_path_factory.mktemp("wasm") / "für alle #1", "--shape=-1,1,32,-1")
    return folder


@pytest.fixture
def relay(tmp_path):
    (tmp_path / "relay.prototxt").write_text(RELAY)
    return tmp_path / "relay.prototxt"


@pytest.mark.toolchain
@pytest.mark.parametrize("recording", [x for x in read_recordings(RECORDED) if CHOSEN.search(str(x))], ids=str)
def test_recorded_case_at_fixed_sizes(recording, tmp_path):
    recording.write_files(tmp_path)
    ports, runs = oarlock.load(tmp_path, backend="reference").inputs, recording.runs()
    NODE.build(tmp_path, tmp_path / "out", *shape_flags([x.name for x in ports], *(inputs for inputs, _ in runs)))
    for node in (PLAIN, RELAXED):
        for inputs, wanted in runs:
            inputs = [np.asarray(x, port.dtype) for x, port in zip(inputs, ports, strict=True)]
            outputs = node.run_arrays(tmp_path / "out", inputs, [y.dtype for y in wanted], 2)
            for got, want in zip(outputs, wanted, strict=True):
                assert_same(got, np.asarray(want))


@pytest.mark.toolchain
@pytest.mark.parametrize("node", [NODE, PLAIN, RELAXED], ids=str)
@pytest.mark.parametrize(("batch", "threads"), [(1, 1), (40, 3)])
def test_recogniser(recogniser, paddle, node, batch, threads):
    image, answer = (x.repeat(batch, 0) for x in paddle)
    assert_same(*node.run_arrays(recogniser, [image], [answer.dtype], threads), answer)
    assert sum((recogniser / file).stat().st_size for file in ("model.mjs", "model.wasm")) < 500_000


@pytest.mark.toolchain
@pytest.mark.parametrize("is_quantized", [False, True], ids=["fast", "int8"])
def test_recogniser_in_fewer_bits(paddle, is_quantized, tmp_path):
    (image, answer), source, flags = paddle, MODEL, ["--precision=fast"]
    if is_quantized:
        source, flags = oarlock.quantize(MODEL, [image], tmp_path / "int8", all_layers=True).path, []
    NODE.build(source, tmp_path, "--dynamic", *flags)
    for node in (PLAIN, RELAXED):
        (got,) = node.run_arrays(tmp_path, [image], [answer.dtype])
        assert np.abs(got - answer).mean() < (2e-3 if is_quantized else 1e-4)


@pytest.mark.toolchain
def test_threads_agree_over_many_runs_while_memory_grows(recogniser):
    """In V8's first tier, which once gave a helper another thread's number."""
    script = """
    const [team, alone] = [await load({ threads: 4 }), await load({ threads: 1 })], errors = [];
    for (let batch = 1; batch <= 30; batch++) {
      const shape = [batch, 1, 32, 64], data = new Float32Array(batch * 2048).map((_, i) => Math.sin(i * batch));
      const [[got], [want]] = [await team.run({ image: { data, shape } }), await alone.run({ image: { data, shape } })];
      errors.push(got.data.every((y, i) => Math.abs(y - want.data[i]) < 1e-4));
    }
    return [team.threads, errors];
    """
    assert NODE.evaluate(recogniser, script, flags=["--liftoff-only"]) == [4, [True] * 30]


@pytest.mark.toolchain
def test_nan_passes_and_names_stay_text(relay, tmp_path):
    NODE.build(relay, tmp_path, "--dynamic")
    x = np.resize(np.float32([np.nan, -1, 2, np.inf, -np.inf]), (1, 3, 5, 7))
    for node in (PLAIN, RELAXED):
        np.testing.assert_array_equal(*node.run_arrays(tmp_path, [x], [x.dtype]), np.maximum(x, 0))
    assert NODE.evaluate(tmp_path, "return (await load()).outputs[0].name") == "a \"</script>'`${x}` __INPUTS__"


@pytest.mark.toolchain
def test_a_power_computes_in_vectors_wider_than_a_register(random, tmp_path):
    power = 'layer { name: "y" type: "Power" bottom: "data" top: "y" power_param { power: 1.7 } }'
    (source := tmp_path / "power.prototxt").write_text(INPUT + power)
    NODE.build(source, tmp_path, "--dynamic")
    x = random.uniform(0, 9, (1, 3, 5, 7)).astype(np.float32)
    for node in (PLAIN, RELAXED):
        assert_same(*node.run_arrays(tmp_path, [x], [x.dtype]), x ** np.float32(1.7))


@pytest.mark.toolchain
def test_bad_inputs_are_refused_and_do_no_harm(recogniser):
    causes = {
        "[image(1, 1, 32, 64)]": 'TypeError: inputs go in an object, not Array. The model takes { "image" }',
        "{}": 'TypeError: the input "image" is missing',
        "{ x: image(1, 1, 32, 64) }": 'TypeError: there is no input "x"',
        "{ image: new Float32Array(2048) }": 'TypeError: the input "image" must be { data, shape }',
        "{ image: { data: new Float64Array(2048), shape: [1, 1, 32, 64] } }": "be Float32Array, not Float64Array",
        "{ image: { data: new Float32Array(48), shape: [1, 1, 32, 1.5] } }": "an array of whole numbers",
        "{ image: { data: new Float32Array(9), shape: [1, 1, 32, 64] } }": "has 9 items, but its shape [1, 1, 32, 64]",
        "{ image: { ...image(1, 1, 32, 64), lod: [[0, 1]] } }": 'TypeError: the input "image" takes no lod',
        "{ image: image(1, 3, 32, 64) }": 'RangeError: the input "image" must be [?, 1, 32, ?], not [1, 3, 32, 64]',
        "{ image: image(1, 1, 32, 0) }": "RangeError: the model can't run on image [1, 1, 32, 0]",
        "{ image: image(1, 1, 32, 2 ** 24) }": "MB of memory for this, and WebAssembly has 2147 MB",
    }
    script = f"""{REFUSALS}
    const model = await load(), good = async () => (await model.run({{ image: image(1, 1, 32, 64) }}))[0].data;
    const [before, said] = [await good(), []];
    for (const inputs of [{", ".join(causes)}]) said.push(await refusal(() => model.run(inputs)));
    const isSame = String(await good()) === String(before);
    model.close(), model.close();
    return [said, isSame, await refusal(good)];
    """
    said, is_same, closed = NODE.evaluate(recogniser, script)
    for cause, message in zip(causes.values(), said, strict=True):
        assert cause in message
    assert is_same and closed == "Error: the model is closed"


@pytest.mark.toolchain
def test_results_beyond_the_memory_are_refused(tmp_path):
    (source := tmp_path / "wide.prototxt").write_text(
        INPUT + 'layer { name: "y" type: "Tile" bottom: "data" top: "y" tile_param { axis: 1 tiles: 4096 } }'
    )
    NODE.build(source, tmp_path, "--dynamic")
    script = """
    const model = await load(), said = [];
    for (const rows of [2 ** 17 - 1, 2 ** 18 + 1, 2 ** 24, 2])
      said.push(await refusal(() => model.run({ data: image(1, 1, rows, 1) })));
    return said;
    """
    nearly, wrapped, far, small = NODE.evaluate(tmp_path, REFUSALS + script)
    assert "WebAssembly has 2147 MB" in nearly and "over 2 GB" in wrapped and "over 2 GB" in far and small == "accepted"


@pytest.mark.toolchain
def test_bad_files_are_refused(recogniser, relay, tmp_path):
    NODE.build(relay, tmp_path / "other")
    shutil.copytree(recogniser, tmp_path, dirs_exist_ok=True)
    causes = {
        "{ weights: new Uint8Array(weights).buffer }": "accepted",
        "{ weights: weights.map((x, i) => x ^ (i === 5000)) }": "can't use the given bytes: the weights are damaged",
        "{ weights: weights.subarray(0, -1) }": "the weights are cut short",
        "{ weights: 'other/model.weights' }": "can't use other/model.weights: the weights aren't those",
        "{ weights: 'missing' }": "can't read missing: ENOENT",
        "{ weights: 5 }": "TypeError: a file must be a URL, a path or bytes",
        "{ wasm: 'other/model.wasm' }": "other/model.wasm wasn't exported with this model.mjs",
        "{ wasm: 'model.weights' }": "can't compile model.weights",
        "{ threads: 0 }": "RangeError: threads must be a whole number from 1 to 64, not 0",
    }
    script = f"""{REFUSALS} const weights = fs.readFileSync("model.weights");
    return Promise.all([{", ".join(causes)}].map((options) => refusal(() => load(options))));
    """
    for cause, message in zip(causes.values(), NODE.evaluate(tmp_path, script), strict=True):
        assert cause in message


@pytest.mark.toolchain
def test_pictures(relay, random, tmp_path):
    NODE.build(relay, tmp_path, "--picture", "--size=9x6", "--rgb", "--scale=1")
    given, wanted = [], []
    for format in PixelFormat:
        pixels, (height, width, stride, _), shown = random_pixels(random, 6, 9, format)
        layout = {"width": width, "height": height, "stride": stride, "format": format.name.lower()}
        given.append({"data": pixels.tolist(), **layout})
        wanted.append(np.asarray(shown.convert("RGB")).transpose(2, 0, 1).ravel().tolist())
    script = """
    const model = await load(), data = new Uint8ClampedArray(16), good = [];
    for (const x of given)
      good.push([...(await model.run({ picture: { ...x, data: Uint8Array.from(x.data) } }))[0].data]);
    const photo = { data: new Uint8Array(4 * 4000 * 3000), width: 4000, height: 3000 };
    const bad = [photo, { height: 3 }, { stride: 7 }, { format: "yuv" }, { data: [1] }, { width: 2 ** 30, height: 9 }];
    const said = bad.map((x) => refusal(() => model.run({ picture: { data, width: 2, height: 2, ...x } })));
    return [good, await Promise.all(said)];
    """
    good, said = NODE.evaluate(tmp_path, REFUSALS + script, given)
    assert good == wanted
    causes = "accepted", "has 24 bytes, but its data has 16", "rows overlap", "not yuv", "like ImageData", "too large"
    for cause, message in zip(causes, said, strict=True):
        assert cause in message


@pytest.mark.toolchain
def test_an_export_of_another_name_replaces_its_own_files(relay, tmp_path):
    for _ in range(2):
        NODE.build(relay, tmp_path / "out", "--name=det")
    files = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert files == ["det.d.mts", "det.mjs", "det.relaxed.wasm", "det.wasm", "det.weights"]
    (tmp_path / "model.mjs").write_text('export { load } from "./out/det.mjs";')
    inputs = NODE.evaluate(tmp_path, "return (await load()).inputs")
    assert inputs == [{"name": "data", "dtype": "float32", "shapes": [[1, 3, 8, 8]], "lodLevels": 0}]


@pytest.mark.parametrize("flag", ["--shared", "--lite-api", "--cpu=sse"])
def test_flags_that_do_not_go_with_wasm(flag, tmp_path):
    result = CliRunner().invoke(main, ["export", str(MODEL), "--target=wasm32", "-o", str(tmp_path / "out"), flag])
    assert result.exit_code and flag.split("=")[0] in result.stderr and not (tmp_path / "out").exists()
