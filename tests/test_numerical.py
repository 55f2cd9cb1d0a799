"""Complex tensors, transforms, factorisations and halved weights, where no recorded answer covers them."""

import numpy as np
import pytest
from programs import op, serialised, write_model
from recordings import RECORDED, assert_same, read_recordings

import oarlock
from oarlock.cli.analysis.backends import compare_backends
from oarlock.frontends import import_model

RECORDINGS = {recording.name: recording for recording in read_recordings(RECORDED, "spectral.paddle3")}
FACTORIZATIONS = {
    "cholesky": "Out",
    "eig": "Eigenvectors",
    "eigh": "Eigenvectors",
    "lu": "Out",
    "qr": "Q",
    "svd": "U",
}


def of_one(folder, type, dtype="float32", rank=3, slot="Out", **attributes):
    return write_model(folder, {"x": (dtype, [-1] * rank)}, [op(type, {"X": "x"}, {slot: "y"}, **attributes)], ["y"])


@pytest.mark.parametrize("type", ["relu", "softmax", "reduce_max", "squared_l2_norm", "floor"])
def test_an_operator_for_real_numbers_refuses_complex_ones(type, tmp_path):
    with pytest.raises(oarlock.UnsupportedError, match=f"{type}.*only for real numbers"):
        oarlock.load(of_one(tmp_path, type, "complex64"))


def test_a_complex_input_takes_real_numbers_but_not_the_other_way_round(tmp_path):
    model = oarlock.load(of_one(tmp_path, "conj", "complex64", 1))
    assert_same(model.run([1, 2])[0], np.complex64([1, 2]))
    assert_same(model.run([0.1j])[0], np.complex64([-0.1j]))
    with pytest.raises(oarlock.InputError, match=r"must be float32.*but is complex128"):
        oarlock.load(of_one(tmp_path, "conj", rank=1)).run([1j])


def test_a_spectrogram_has_nothing_complex_left_and_converts(tmp_path):
    RECORDINGS["mfcc"].write_files(tmp_path)
    graph = import_model(tmp_path, None).graph
    assert all(value.type.dtype.kind != "c" for node in graph.nodes for value in node.outputs)
    converted = oarlock.load(oarlock.convert(tmp_path, tmp_path / "out", to="paddle").path)
    for inputs, (wanted,) in RECORDINGS["mfcc"].runs():
        assert_same(converted.run(*inputs)[0], wanted)


@pytest.mark.parametrize("to", ["paddle", "paddle-code", "onnx", "nb"])
def test_a_complex_port_is_not_converted(to, tmp_path):
    with pytest.raises(oarlock.UnsupportedError, match="it is complex"):
        oarlock.convert(of_one(tmp_path, "assign", "complex64"), tmp_path / "out", to=to)


def test_check_compares_complex_tensors(tmp_path):
    RECORDINGS["complex functions"].write_files(tmp_path)
    ((inputs, _),) = RECORDINGS["complex functions"].runs()
    report = compare_backends(import_model(tmp_path, None), inputs, 1e-4, 1, "float32")
    assert report.layers
    assert report.first is None


@pytest.mark.parametrize("backend", ["native", "reference"])
def test_a_transform_takes_an_empty_batch_but_no_empty_signal(backend, tmp_path):
    model = oarlock.load(of_one(tmp_path, "fft_r2c", rank=2, axes=[1]), backend=backend)
    assert model.run(np.zeros((0, 8)))[0].shape == (0, 5)
    with pytest.raises(oarlock.InputError, match=r"fft_r2c.*at least one point"):
        model.run(np.zeros((2, 0)))


@pytest.mark.parametrize(("type", "slot"), FACTORIZATIONS.items())
def test_a_factorization_takes_empty_tensors_and_heeds_the_limit(type, slot, tmp_path):
    model = oarlock.load(of_one(tmp_path, type, slot=slot), limits=oarlock.Limits(run_bytes=100_000))
    for shape in [(0, 3, 3), (2, 0, 0)]:
        assert model.run(np.zeros(shape))[0].shape == shape
    with pytest.raises(oarlock.InputError, match="run_bytes"):
        model.run(np.eye(50, dtype=np.float32)[None])


@pytest.mark.parametrize("type", ["eig", "eigh", "svd"])
@pytest.mark.parametrize("item", [np.nan, np.inf])
def test_an_iterative_factorization_refuses_what_is_not_finite(type, item, tmp_path):
    with pytest.raises(oarlock.InputError, match=f"{type}.*NaN or infinity"):
        oarlock.load(of_one(tmp_path, type, slot=FACTORIZATIONS[type])).run([[[1, 2], [item, 4]]])


def test_a_matrix_must_be_square_and_pivots_in_range(tmp_path):
    with pytest.raises(oarlock.InputError, match=r"cholesky.*square matrices"):
        oarlock.load(of_one(tmp_path, "cholesky")).run(np.ones((1, 2, 3)))
    unpack = op("lu_unpack", {"X": "x", "Pivots": "pivots"}, {"Pmat": "y"})
    write_model(tmp_path, {"x": ("float32", [2, 2]), "pivots": ("int32", [2])}, [unpack], ["y"])
    with pytest.raises(oarlock.InputError, match=r"lu_unpack.*between 1 and 2"):
        oarlock.load(tmp_path).run(np.eye(2), [1, 3])


def test_halved_weights_are_widened(tmp_path):
    weight = np.float32([0.1, -3, 60000])
    add = op("elementwise_add", {"X": "x", "Y": "w"}, {"Out": "y"})
    write_model(tmp_path, {"x": ("float32", [3])}, [add], ["y"], {"w": weight})
    (tmp_path / "net.pdiparams").write_bytes(serialised(weight.astype(np.float16)))
    (got,) = oarlock.load(tmp_path).run(np.zeros(3))
    assert got.dtype == np.float32
    np.testing.assert_array_equal(got, weight.astype(np.float16))
