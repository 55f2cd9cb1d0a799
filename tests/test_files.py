"""Model files as users keep them: every layout, odd names and encodings, and damage."""

import numpy as np
import pytest
from google.protobuf import descriptor_pool
from programs import op, program, serialised
from recordings import RECORDED, assert_same, read_recordings

import oarlock

X, A, B = np.float32([[1, 2]]), np.float32([3, 4]), np.float32([[5], [6]])
OPERATORS = [
    op("elementwise_mul", {"X": "x", "Y": "a"}, {"Out": "t"}),
    op("mul", {"X": "t", "Y": "fc/b"}, {"Out": "y"}),
]
PROGRAM = program({"x": ("float32", [-1, 2])}, OPERATORS, ["y"], {"fc/b": B, "a": A})
WEIGHTS = serialised(A, B)
CAFFE = next(x for x in read_recordings(RECORDED, "caffe.*") if x.name == "a block in place")


def write(folder, files):
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)
    return folder


def assert_runs(*paths):
    np.testing.assert_array_equal(oarlock.load(*paths, backend="reference").run(X)[0], [[63]])


@pytest.mark.parametrize(
    "files",
    [
        {"__model__": PROGRAM, "a": serialised(A), "fc/b": serialised(B)},
        {"__model__": PROGRAM, "__params__": WEIGHTS},
        {"__model__": PROGRAM, "params": WEIGHTS},
        {"model": PROGRAM, "params": WEIGHTS},
        {"net.pdmodel": PROGRAM, "net.pdiparams": WEIGHTS, "net.pdiparams.info": b"", "._net.pdmodel": b""},
        {"net.pdmodel": PROGRAM, "other.pdiparams": WEIGHTS},
        {"net.pdmodel": PROGRAM, "net.pdiparams": WEIGHTS, "old.pdiparams": b""},
    ],
    ids=" ".join,
)
def test_each_layout_loads_by_its_folder_and_by_its_program(tmp_path, files):
    folder = write(tmp_path / "模型 é", files)
    assert_runs(str(folder))
    assert_runs(folder / next(iter(files)))


def test_weights_may_be_named_and_lie_elsewhere(tmp_path):
    write(tmp_path, {"a/graph": PROGRAM, "b/stored": WEIGHTS, "c/a": serialised(A), "c/fc/b": serialised(B)})
    assert_runs(tmp_path / "a/graph", str(tmp_path / "b/stored"))
    assert_runs(tmp_path / "a/graph", tmp_path / "c")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.txt": b""}, "holds no model"),
        ({"a.pdmodel": PROGRAM, "b.prototxt": b""}, r"a\.pdmodel, b\.prototxt"),
        ({"net.pdmodel": PROGRAM, "a.pdiparams": WEIGHTS, "b.pdiparams": WEIGHTS}, r"a\.pdiparams, b\.pdiparams"),
        ({"net.pdmodel": PROGRAM}, "no weights"),
        ({"__model__": PROGRAM, "a": serialised(A)}, "fc/b: No such file"),
        ({"net.pdmodel": b"", "net.pdiparams": WEIGHTS}, r"net\.pdmodel is not a Paddle program"),
        ({"net.pdmodel": PROGRAM[:50], "net.pdiparams": WEIGHTS}, r"net\.pdmodel is not a Paddle program"),
        ({"net.pdmodel": PROGRAM, "net.pdiparams": WEIGHTS[:-1]}, r"net\.pdiparams.*'fc/b'.*cut short"),
        ({"net.pdmodel": PROGRAM, "net.pdiparams": serialised(A)}, r"net\.pdiparams.*'fc/b'.*cut short"),
        ({"net.pdmodel": PROGRAM, "net.pdiparams": serialised(B, A)}, r"net\.pdiparams.*another model's"),
        ({"net.pdmodel": PROGRAM, "net.pdiparams": serialised(A, B, A)}, r"net\.pdiparams.*more weights"),
        ({"net.pdmodel": PROGRAM, "net.pdiparams": b"<!DOCTYPE html><html>"}, r"net\.pdiparams doesn't hold Paddle"),
    ],
)
def test_missing_ambiguous_and_damaged_files_are_named(tmp_path, files, message):
    with pytest.raises(oarlock.ModelError, match=message):
        oarlock.load(write(tmp_path, files))


def test_another_programs_weights_are_not_borrowed(tmp_path):
    write(tmp_path, {"a.pdmodel": PROGRAM, "b.pdmodel": PROGRAM, "b.pdiparams": WEIGHTS})
    with pytest.raises(oarlock.ModelError, match="no weights"):
        oarlock.load(tmp_path / "a.pdmodel")
    with pytest.raises(oarlock.ModelError, match="holds weights"):
        oarlock.load(tmp_path / "b.pdiparams")
    with pytest.raises(oarlock.ModelError, match="no such file"):
        oarlock.load(tmp_path / "c.pdmodel")


def test_a_weights_name_cannot_leave_the_folder(tmp_path):
    escaping = program({}, [], ["../secret"], {"../secret": A})
    write(tmp_path, {"model/__model__": escaping, "secret": serialised(A)})
    with pytest.raises(oarlock.ModelError, match="outside the model's folder"):
        oarlock.load(tmp_path / "model")


def test_the_schemas_stay_out_of_the_pool_that_paddle_and_caffe_use():
    with pytest.raises(KeyError):
        descriptor_pool.Default().FindMessageTypeByName("oarlock.Program")


def edited_caffe_net(folder, edit):
    CAFFE.write_files(folder)
    (folder / "model.prototxt").write_bytes(edit((folder / "model.prototxt").read_bytes()))
    return oarlock.load(folder, backend="reference")


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b" # note\r"),
        lambda text: text.replace(b"\n", " # 卷积 {\u2028 }\n".encode()),
        lambda text: text.replace(b"\n", " # 卷积层\n".encode("gbk")),
        lambda text: text.replace(b'"', b"'").replace(b" {", b": <").replace(b"}", b">"),
    ],
    ids=["BOM", "CRLF", "CR", "comments", "GBK comments", "other punctuation"],
)
def test_a_prototxt_reads_the_same_however_it_was_saved(tmp_path, edit):
    inputs, (want,) = CAFFE.runs()[0]
    assert_same(edited_caffe_net(tmp_path, edit).run(*inputs)[0], want)


@pytest.mark.parametrize(
    ("old", "new", "error", "message"),
    [
        (b"kernel_size: 3", b"kernel_size: 3 hole: 2", oarlock.UnsupportedError, "hole on line 2"),
        (b"kernel_size: 3", b"kernel_size: three", oarlock.ModelError, "kernel_size on line 2"),
        (b"kernel_size: 3", b"kernel_size: 3 num_output: 5", oarlock.ModelError, "num_output is given again"),
        (b"kernel_size: 3", b"kernel_size: 5", oarlock.ModelError, r"model\.caffemodel.*another model's"),
        (b"kernel_size: 3", b"kernel_size: = 3", oarlock.ModelError, "line 2"),
        (b"0.3 } }", b"0.3 }", oarlock.ModelError, "not a valid prototxt"),
        (b'name: "Convolution out"', b'name: "renamed"', oarlock.ModelError, "'renamed': it is not in"),
        (b'bottom: "x"', b'bottom: "nothing"', oarlock.ModelError, "no earlier layer has the top 'nothing'"),
        (b'LU" bottom', b'LUx" bottom', oarlock.UnsupportedError, "'PReLUx'"),
    ],
)
def test_a_fault_in_a_prototxt_is_named(tmp_path, old, new, error, message):
    with pytest.raises(error, match=message):
        edited_caffe_net(tmp_path, lambda text: text.replace(old, new))


def test_a_layer_without_weights_takes_a_stated_filler(tmp_path):
    (tmp_path / "net.prototxt").write_text("""
        input: "x" input_dim: [1, 1, 2, 2]
        layer { name: "up" type: "Deconvolution" bottom: "x" top: "y"
                convolution_param { num_output: 1 kernel_size: 4 stride: 2 weight_filler { type: "bilinear" } } }
    """)
    with pytest.warns(UserWarning, match="'up'.*bilinear filler"):
        model = oarlock.load(tmp_path)
    assert model.outputs[0].shape == (1, 1, 6, 6)
    ramp = [0.25, 0.75, 0.75, 0.25]
    np.testing.assert_allclose(model.run(np.ones((1, 1, 1, 1)))[0][0, 0], np.outer(ramp, ramp))
