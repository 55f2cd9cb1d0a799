"""ONNX files, their external data, and what can be asked of them."""

import json
import pickle
import re
import subprocess
import sys

import numpy as np
import onnx
import onnx_cases
import pytest
from click.testing import CliRunner
from onnx import helper, numpy_helper
from onnx_programs import floats, parsed
from specimens import link, tar_of, write
from test_bad_files import IMPOSTORS

import oarlock
from oarlock.cli import main
from oarlock.frontends.onnx.node import REGISTERED

X, W, B = floats(2, 600), floats(600) + 1, floats(600) + 2
ANSWER = np.maximum(X * W + B, 0)


def weighted():
    model = parsed("g (float[N, 600] x) => (float[N, 600] y) { p = Mul(x, w) q = Add(p, b) y = Relu(q) }")
    del model.opset_import[1:]
    model.graph.initializer.extend([numpy_helper.from_array(W, "w"), helper.make_tensor("b", 1, [600], B)])
    return model


def apart(location="w.bin", **entries):
    model = weighted()
    (weight := model.graph.initializer[0]).ClearField("raw_data")
    weight.data_location = onnx.TensorProto.EXTERNAL
    for key, value in ({"location": location, "offset": 3, "length": W.nbytes} | entries).items():
        weight.external_data.add(key=key, value=str(value))
    return {"model.onnx": model.SerializeToString(), "w.bin": b"pad" + W.tobytes()}


WHOLE = {"model.onnx": weighted().SerializeToString()}


def load(*sources, **options):
    return oarlock.load(*sources, **{"backend": "reference", **options})


def load_text(text, opset=18, **options):
    return load(parsed(text, opset).SerializeToString(), **options)


def assert_answers(model):
    np.testing.assert_allclose(model.run(X)[0], ANSWER, 1e-6, 1e-6)


@pytest.mark.parametrize("files", [WHOLE, apart()], ids=["whole", "apart"])
def test_sources_and_their_pickles(files, tmp_path):
    folder = write(tmp_path / "modèle", files)
    sources = [[folder], [folder / "model.onnx"], files.values(), [tar_of(files)]]
    pickles = [pickle.dumps(load(*source)) for source in sources]
    for file in folder.iterdir():
        file.unlink()
    for data in pickles:
        assert_answers(pickle.loads(data))


def test_a_pickle_notices_changed_data(tmp_path):
    model = load(write(tmp_path, apart()))
    write(tmp_path, {"w.bin": b"pad" + B.tobytes()})
    with pytest.raises(oarlock.ModelError, match=r"w\.bin has changed"):
        pickle.dumps(model)


def test_a_folder_with_other_files(tmp_path):
    assert_answers(load(write(tmp_path, WHOLE | {"model.pt": b"PK", "config.pbtxt": b"name: 'model'"})))
    text = b'layer { type: "Input" top: "x" input_param { shape { dim: 1 } } }'
    assert "net.prototxt" in repr(load(write(tmp_path, {"net.prototxt": text})))


@pytest.mark.parametrize("location", ["../w.bin", "a/../../w.bin", "..\\w.bin", "{}/w.bin", "C:w.bin", "", "w\0"])
def test_external_data_cant_be_outside_the_folder(location, tmp_path):
    files = apart(location.format(tmp_path))
    write(tmp_path, {"w.bin": files["w.bin"], "in/model.onnx": files["model.onnx"], "in/a/b": b""})
    with pytest.raises(oarlock.ModelError, match="no file of the model's folder"):
        load(tmp_path / "in")


@pytest.mark.parametrize(("location", "name", "target"), [("w.bin", "w.bin", "../w.bin"), ("up/w.bin", "up", "..")])
def test_a_link_cant_lead_out_of_the_folder(location, name, target, tmp_path):
    files = apart(location)
    write(tmp_path, {"w.bin": files["w.bin"], "in/model.onnx": files["model.onnx"]})
    link(tmp_path / "in" / name, target)
    with pytest.raises(oarlock.ModelError, match="leads out of the model's folder"):
        load(tmp_path / "in")
    assert_answers(load(tmp_path / "in", tmp_path / "w.bin"))


def test_the_links_of_a_hubs_cache_are_followed(tmp_path):
    (tmp_path / "snapshot").mkdir()
    for index, (name, contents) in enumerate(apart().items()):
        write(tmp_path, {f"blobs/{index}": contents})
        link(tmp_path / "snapshot" / name, f"../blobs/{index}")
    assert_answers(load(tmp_path / "snapshot"))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (apart("other.bin"), "doesn't stand beside it"),
        (apart(offset=4), r"w\.bin is cut short"),
        (apart(offset=-1), "damaged"),
        (apart(length=2**40), "damaged"),
        (apart() | {"w.bin": IMPOSTORS["lfs"][0]}, r"w\.bin is a Git LFS"),
    ],
)
def test_wrong_external_data(files, cause, tmp_path):
    with pytest.raises(oarlock.ModelError, match=cause):
        load(write(tmp_path, files))


def test_says_what_a_file_is_instead(tmp_path):
    for contents, cause in IMPOSTORS.values():
        with pytest.raises(oarlock.ModelError, match=rf"model\.onnx.*{cause}"):
            load(write(tmp_path, {"model.onnx": contents}))
    with pytest.raises(oarlock.ModelError, match="is an ONNX model, and not a Paddle program"):
        load(write(tmp_path, {"model.pdmodel": weighted().SerializeToString()}))


def test_a_file_that_is_cut_short():
    whole = WHOLE["model.onnx"]
    for length in {*range(1, 40), *range(40, len(whole), 97), *range(len(whole) - 40, len(whole))}:
        with pytest.raises(oarlock.ModelError, match="cut short"):
            load(whole[:length])


def test_weights_dont_count_as_the_program():
    assert_answers(load(WHOLE["model.onnx"], limits=oarlock.Limits(program_bytes=300)))
    for limit, value in {"program_bytes": 100, "file_bytes": 1000, "operators": 2}.items():
        with pytest.raises(oarlock.ModelError, match=f"Limits.{limit}"):
            load(WHOLE["model.onnx"], limits=oarlock.Limits(**{limit: value}))


def test_a_tensor_gets_no_memory_for_bytes_that_it_lacks():
    (model := weighted()).graph.initializer[0].dims[:] = [2**40]
    with pytest.raises(oarlock.ModelError, match=r"'w' is float32\[1099511627776\], but has 2,400 bytes"):
        load(model.SerializeToString())


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int32", "uint32", "int64", "uint64", "f2", "f4", "f8"])
def test_tensors_that_list_their_items(dtype):
    limits = np.iinfo(dtype) if "int" in dtype else None
    array = np.array([limits.min, 1, limits.max] if limits else [-1.5, 0, 3], dtype)
    model = parsed("g () => (float y) { y = Identity(w) }")
    model.graph.initializer.append(helper.make_tensor("w", helper.np_dtype_to_tensor_dtype(array.dtype), [3], array))
    np.testing.assert_array_equal(load(model.SerializeToString()).run()[0], array, strict=True)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_tensor(indices):
    model = parsed("g () => (float y) { y = Identity(w) }")
    parts = numpy_helper.from_array(np.float32([7, 8]), "w"), numpy_helper.from_array(np.int64(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    assert load(model.SerializeToString()).run()[0].tolist() == [[0, 7, 0], [0, 0, 8]]


@pytest.mark.parametrize(
    ("body", "opset", "error", "cause"),
    [
        ("y = Relu(x)", 6, oarlock.UnsupportedError, "opset 6"),
        ("y = Relu(x)", 99, oarlock.UnsupportedError, "opset 99"),
        ("y = Relu<leak = 2>(x)", 18, oarlock.UnsupportedError, "Relu 'y'.*meaning of leak=2"),
        ("y = Relu(x, x)", 18, oarlock.UnsupportedError, "meaning of input 1"),
        ("a = own.B(x) y = Nope(a)", 18, oarlock.UnsupportedError, "'Nope', 'own.B'"),
        ('y = LeakyRelu<alpha = "much">(x)', 18, oarlock.ModelError, "alpha must be of type float"),
        ("y = Relu(z)", 18, oarlock.ModelError, "nothing gives the tensor 'z'"),
        ("y = Relu(z) z = Relu(y)", 18, oarlock.ModelError, "depends on itself"),
        ("y = Relu(x) y = Identity(x)", 18, oarlock.ModelError, "given twice"),
        ("y = SequenceConstruct(x)", 18, oarlock.UnsupportedError, "'y' is not a tensor"),
    ],
)
def test_refusals(body, opset, error, cause):
    with pytest.raises(error, match=cause):
        load_text(f"g (float[N] x) => (float[N] y) {{ {body} }}", opset)


@pytest.mark.parametrize("backend", ["reference", "native"])
def test_a_declared_size_binds(backend):
    model = load_text("g (float[N, 3] x) => (float[N, 3] y) { y = Identity(x) }", backend=backend)
    assert model.run(floats(5, 3))[0].shape == (5, 3)
    with pytest.raises(oarlock.InputError, match=r"'x'.*\[\?, 3\]"):
        model.run(floats(5, 4))


def test_other_outputs_leave_out_what_they_dont_need():
    model = load_text("g (float[N] x, float[N] z) => (float[N] y) { a = Relu(x) y = own.B(a, z) }", outputs=["a"])
    assert model.run([-1, 2])["a"].tolist() == [0, 2]


def test_plugins(monkeypatch):
    def scale(op, x, bias):
        return x * op.attributes["by"] + (0 if bias is None else bias)

    before = dict(REGISTERED)
    monkeypatch.setattr("oarlock.frontends.paddle.plugins.add_operator", lambda *_: None)
    monkeypatch.setattr("oarlock.frontends.caffe.plugins.add_layer", lambda *_: None)
    try:
        for name in ("own.Scale", "Gain", "Relu", "ai.onnx.Identity"):
            oarlock.register_operator(name, inputs=("X", "Bias"))(scale)
        body = "a = own.Scale<by = 2.0>(x, x) b = own.Gain<by = float {5}>(a) c = Relu(b) y = Identity<by = 2>(c)"
        assert load_text(f"g (float[N] x) => (float[N] y) {{ {body} }}").run([-1, 1])[0].tolist() == [0, 30]
    finally:
        REGISTERED.clear()
        REGISTERED.update(before)


def test_inspect_goes_on_without_weights_and_past_an_unknown_operator(tmp_path):
    model = onnx.load_from_string(apart()["model.onnx"])
    model.graph.node[-1].op_type = "Nope"
    write(tmp_path, {"model.onnx": model.SerializeToString()})
    report = json.loads(CliRunner().invoke(main, ["inspect", str(tmp_path), "--shape", "7,600", "--json"]).stdout)
    assert (report["format"], [x["type"] for x in report["unsupported"]]) == ("ONNX", ["Nope"])
    assert [(x["shapes"], x["weights"]) for x in report["layers"]] == [([[7, 600]], 600)] * 2 + [([], 0)]


def test_only_a_standard_function_needs_the_onnx_package(monkeypatch):
    needy = parsed("g (float[N] x) => (float[N] y) { y = NotOurs(x) }").SerializeToString()
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert_answers(load(WHOLE["model.onnx"]))
    with pytest.raises(oarlock.UnsupportedError, match=r"'NotOurs'.*pip install onnx"):
        load(needy)


@pytest.mark.slow
def test_a_load_doesnt_import_the_onnx_package(tmp_path):
    code = "import sys, oarlock; oarlock.load(sys.argv[1]); assert 'onnx' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, write(tmp_path, WHOLE)], check=True)


def test_a_sample_of_onnxs_own_tests():
    families = r"test_(add|if|loop|scan|range|constant$|optional|conv_|maxpool_2d|gemm|slice|center_crop_pad|mish)"
    cases = [case for case in onnx_cases.all_cases() if re.match(families, case.name)]
    assert len(cases) > 50
    for case in cases:
        onnx_cases.check(case, "reference")


@pytest.mark.parametrize(
    ("code", "bits", "numbers"),
    [(16, [0x3FC0, 0xC000, 0], [1.5, -2, 0]), (22, [0xF7, 0x08], [7, -1, -8]), (17, [0x38, 0xC4, 0], [1, -3, 0])],
)
def test_weights_of_narrow_types(code, bits, numbers, monkeypatch):
    pytest.importorskip("onnx", "1.19")
    model = parsed("g () => (float y) { y = Cast<to = 1>(w) }", 21)
    model.graph.initializer.add(name="w", data_type=code, dims=[3], int32_data=bits)
    assert load(model.SerializeToString()).run()[0].tolist() == numbers
    monkeypatch.setattr(onnx, "__version__", "1.18.0")
    with pytest.raises(oarlock.UnsupportedError, match="newer onnx"):
        load(model.SerializeToString())
