"""Models that are written in Paddle's classic format, read back. `make conformance` gives them to Paddle itself."""

import re
from pathlib import Path

import numpy as np
import pytest
from graphs import build_graph
from recordings import RECORDED, assert_same, read_recordings

import oarlock
from oarlock import ops
from oarlock.cli.demo import MODEL
from oarlock.formats.program_desc import read_program
from oarlock.frontends import import_model
from oarlock.writers.common.ports import with_forced_sizes
from oarlock.writers.paddle import write_paddle
from oarlock.writers.paddle.operands import size_origins

pytestmark = pytest.mark.filterwarnings("ignore:.*takes its .* filler")

RECORDINGS = {str(each): each for each in read_recordings(RECORDED)}
LISTED = (Path(__file__).parents[2] / "tools/conformance/refused/paddle.txt").read_text(encoding="utf-8").split()
REFUSED = [name for name in LISTED if not name.startswith("onnx.node:")]
CONVERTIBLE = [each for name, each in RECORDINGS.items() if name not in REFUSED]
SAMPLE = CONVERTIBLE[::13]
INPUT = 'layer { name: "data" type: "Input" top: "data" input_param { shape { dim: 1 dim: 2 dim: 8 dim: 8 } } }'


def written(source, tmp_path):
    (folder := tmp_path / "written").mkdir()
    write_paddle(with_forced_sizes(import_model(source, None)), folder)
    return folder


def net(tmp_path, layers):
    (path := tmp_path / "net.prototxt").write_text(INPUT + layers, encoding="utf-8")
    return path


def assert_survives(recording, tmp_path):
    recording.write_files(tmp_path)
    source = import_model(tmp_path, None)
    model = oarlock.load(written(tmp_path, tmp_path), backend="reference")
    assert [x.name for x in (*model.inputs, *model.outputs)] == [x.name for x in (*source.inputs, *source.outputs)]
    for fed, wanted in recording.runs():
        # Only Lite takes one item in either rank.
        inputs = [x.reshape(port.shape) if port.one_item else x for port, x in zip(source.inputs, fed, strict=True)]
        for got, want in zip(model.run(*inputs) if wanted else [], wanted, strict=True):
            assert_same(got, want)
            assert not hasattr(want, "lod") or got.lod == want.lod


def is_valid(recording):
    return any(wanted for _, wanted in recording.runs())


@pytest.mark.parametrize("recording", list(filter(is_valid, SAMPLE)), ids=str)
def test_a_sample_gives_the_frameworks_answers(recording, tmp_path):
    assert_survives(recording, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("recording", CONVERTIBLE, ids=str)
def test_all_give_the_frameworks_answers(recording, tmp_path):
    if not is_valid(recording):
        pytest.skip("the framework refuses it")
    assert_survives(recording, tmp_path)


@pytest.mark.parametrize("name", REFUSED[::4])
def test_a_refusal_names_the_layer(name, tmp_path):
    RECORDINGS[name].write_files(tmp_path)
    with pytest.raises(oarlock.UnsupportedError, match=r"can't be written as Paddle: \S+ '.+'"):
        written(tmp_path, tmp_path)


@pytest.mark.parametrize("pool", ["MAX", "AVE"])
@pytest.mark.parametrize(("size", "stride", "pad"), [(3, 2, 0), (3, 2, 1), (2, 2, 1), (2, 3, 1)])
def test_pooling_and_crop_stay_resizable(pool, size, stride, pad, tmp_path):
    source = net(
        tmp_path,
        f"""layer {{ name: "pool" type: "Pooling" bottom: "data" top: "pooled"
                     pooling_param {{ pool: {pool} kernel_size: {size} stride: {stride} pad: {pad} }} }}
            layer {{ name: "crop" type: "Crop" bottom: "data" bottom: "pooled" top: "cut" crop_param {{ offset: 1 }} }}
            layer {{ name: "sum" type: "Eltwise" bottom: "cut" bottom: "pooled" top: "sum" }}""",
    )
    before, after = (oarlock.load(path, backend="reference") for path in (source, written(source, tmp_path)))
    for shape in [(1, 2, 8, 8), (3, 2, 9, 10), (2, 2, 13, 11)]:
        x = np.random.default_rng(0).standard_normal(shape, np.float32)
        assert_same(after.run(x)[0], before.run(x)[0])


def test_weights_keep_their_names_and_batch_norm_stays_whole(tmp_path):
    before, after = (read_program(path) for path in (MODEL, written(MODEL, tmp_path) / "model.pdmodel"))

    def layers(program):
        slots = ("Filter", "Scale", "Bias", "Mean", "Variance")
        kept = (op for op in program.blocks[0].operators if re.search("conv2d|batch_norm", op.type))
        return [[op.inputs.get(slot) for slot in slots] for op in kept]

    assert "batch_norm" in {op.type for op in before.blocks[0].operators}
    assert layers(after) == layers(before)


def test_a_composed_layer_converts_under_any_name(tmp_path):
    @oarlock.register_operator("GateForPaddle")
    def gate(op, x):
        return x * op.apply("sigmoid", X=x) + 1

    source = net(tmp_path, r'layer { name: "/../门" type: "GateForPaddle" bottom: "data" top: "输出 \"@\"" }')
    model, x = oarlock.load(written(source, tmp_path), backend="reference"), np.ones((2, 3, 4, 5), np.float32)
    assert_same(model.run(x)['输出 "@"'], x / (1 + np.exp(-x)) + 1)


def test_the_operands_of_attention_are_known_to_have_one_batch():
    def build(g, x):
        heads = g.transpose(g.apply(ops.Reshape(zero_copies=True), x, g.integers([0, 0, 2, 3])), (0, 2, 1, 3))
        scores = g.apply(ops.MatMul(), g.multiply(heads, 0.5), g.transpose(heads, (0, 1, 3, 2)))
        return g.apply(ops.MatMul(), g.apply(ops.Softmax(-1), scores), heads)

    graph = build_graph(build, [np.zeros((1, 1, 6), np.float32)])
    (scores, *_), (_, values) = (node.inputs for node in graph.nodes if isinstance(node.op, ops.MatMul))
    last = graph.nodes[-1].inputs[0]
    assert size_origins(scores, 0) == size_origins(values, 0) == size_origins(last, 0) == {(graph.inputs[0], 0)}
    assert size_origins(scores, 2) != size_origins(values, 0)


def from_onnx(tmp_path, signature, body):
    from onnx.parser import parse_model

    model = parse_model(f'<ir_version: 8, opset_import: ["" : 17]> net {signature} {{ {body} }}')
    return written(model.SerializeToString(), tmp_path)


def test_two_draws_stay_apart_and_any_seed_repeats(tmp_path):
    body = "a = RandomNormalLike(x) b = RandomNormalLike(x) c = RandomUniformLike<seed = 0.5>(x)"
    model = oarlock.load(
        from_onnx(tmp_path, "(float[n] x) => (float[n] a, float[n] b, float[n] c)", body), backend="reference"
    )
    (a, b, c), (next_a, _, next_c) = (model.run(np.zeros(9)) for _ in range(2))
    assert (a != b).any() and (a != next_a).any() and (c == next_c).all()


@pytest.mark.parametrize(
    "body",
    [
        "sizes = Constant<value_ints = [2, 2]>() part, rest = Split<axis = 1>(x, sizes)",
        "found = NonZero(x) at = Transpose(found) items = GatherND(x, at) part = ScatterND(x, at, items)",
    ],
)
def test_what_has_items_is_not_guarded_against_having_none(body, tmp_path):
    """Such guards spread to all later layers, and Paddle takes minutes to load so many operators."""
    folder = from_onnx(tmp_path, "(float[n, 4] x) => (float[n, m] y)", f"{body} y = Add(part, part)")
    *_, last, _ = read_program(folder / "model.pdmodel").blocks[0].operators
    assert last.type == "elementwise_add"
