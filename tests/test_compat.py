"""The drop-ins do what the real packages were recorded doing, and say so where they can't."""

import errno
import os
import pickle
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from dropin_scripts import DROPINS, ON_OARLOCK, assert_as_recorded, take_notes
from google.protobuf import text_format
from recordings import assert_same

import oarlock
from oarlock.cli.demo import MODEL
from oarlock.compat import caffe, cv2, onnxruntime, paddle, stand_ins
from oarlock.compat.caffe.proto import caffe_pb2
from oarlock.compat.cv2 import dnn, installed
from oarlock.compat.cv2.dnn import custom
from oarlock.compat.nets import parts
from oarlock.compat.paddlelite import lite

TINY = DROPINS / "models/tiny.prototxt", DROPINS / "models/tiny.caffemodel"
DIGITS = MODEL.with_suffix(".pdmodel"), MODEL.with_suffix(".pdiparams")


@pytest.fixture(autouse=True)
def as_in_a_new_process(monkeypatch):
    monkeypatch.setattr(stand_ins, "_warned_packages", set())
    monkeypatch.setattr(installed, "opencv", lambda: None)


@pytest.fixture
def compiled(monkeypatch):
    """The outputs of each model that gets compiled."""
    outputs, prepare = [], parts.prepare

    def noting(imported, *arguments):
        outputs.append([port.name for port in imported.outputs])
        return prepare(imported, *arguments)

    monkeypatch.setattr(parts, "prepare", noting)
    return outputs


@pytest.mark.parametrize("frameworks", ["paddle2 paddle3", "lite", "caffe", "opencv"])
def test_a_script_sees_what_it_saw_on_the_real_package(frameworks, tmp_path):
    environment = {**os.environ, "PYTHONPATH": str(DROPINS / "opencv5")}
    assert_as_recorded(take_notes(ON_OARLOCK, frameworks.split()[0], tmp_path, environment), *frameworks.split())


def test_a_script_sees_what_it_saw_on_onnx_runtime(tmp_path):
    assert_as_recorded(take_notes([*ON_OARLOCK, "--onnxruntime"], "onnxruntime", tmp_path), "onnxruntime")


def onnx_model():
    from onnx.parser import parse_model

    text = '<ir_version: 8, opset_import: ["" : 17]> same (float[1] x) => (float[1] y) { y = Identity(x) }'
    return parse_model(text).SerializeToString()


@pytest.mark.parametrize(("asked", "threads"), [(0, None), (1, 1)])
def test_a_session_has_the_threads_of_its_options(asked, threads):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = asked
    (model,) = onnxruntime.InferenceSession(onnx_model(), options)._models.values()
    assert model._threads == threads


def test_a_session_refuses_to_save_an_optimised_model():
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = "optimised.onnx"
    with pytest.raises(oarlock.UnsupportedError, match="optimized_model_filepath"):
        onnxruntime.InferenceSession(onnx_model(), options)


def lite_config():
    config = lite.CxxConfig()
    config.set_model_dir(MODEL.parent)
    return config


@pytest.mark.parametrize(
    "ask",
    [
        lambda: paddle.inference.Config().enable_use_gpu(100, 0),
        lambda: paddle.inference.Config().enable_tensorrt_engine(workspace_size=1),
        lambda: paddle.set_device("gpu:0"),
        lambda: lite_config().set_valid_places([lite.Place(lite.TargetType.OpenCL)]),
        lambda: lite.Opt().set_valid_places("opencl,arm"),
        lambda: caffe.set_mode_gpu(),
        lambda: dnn.readNet(*TINY).setPreferableTarget(dnn.DNN_TARGET_CUDA),
        lambda: onnxruntime.InferenceSession(onnx_model(), providers=[("CUDAExecutionProvider", {"device_id": 0})]),
    ],
)
def test_a_request_for_a_device_warns_once(ask):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ask()
        ask()
    assert [(x.filename, "runs on the CPU" in str(x.message)) for x in caught] == [(__file__, True)]


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (lambda: paddle.inference, "paddle.inference.convert_to_mixed_precision"),
        (paddle.inference.Config, "paddle.inference.Config.enable_quantizer"),
        (lite.Opt, "paddlelite.lite.Opt.set_modelset_dir"),
        (lambda: caffe, "caffe.SGDSolver"),
        (lambda: caffe.Net(*TINY, caffe.TEST), "caffe.Net.backward"),
        (lambda: caffe.Net(*TINY, caffe.TEST).blobs["fc"], "caffe.Blob.diff"),
        (lambda: dnn.readNet(*TINY), "cv2.dnn.Net.quantize"),
        (lambda: dnn, "cv2.dnn.blobFromImage"),
        (lambda: onnxruntime, "onnxruntime.OrtValue"),
        (lambda: onnxruntime.InferenceSession(onnx_model()), "onnxruntime.InferenceSession.io_binding"),
        (onnxruntime.SessionOptions, "onnxruntime.SessionOptions.add_initializer"),
    ],
)
def test_what_is_missing_raises_by_name(owner, name):
    assert not hasattr(owner(), name.split(".")[-1])
    with pytest.raises(oarlock.UnsupportedError, match=name):
        getattr(owner(), name.split(".")[-1])


def test_an_error_is_oarlocks_and_the_old_packages_even_after_pickling():
    with pytest.raises(oarlock.ModelError, match=r"absent\.pdiparams") as caught:
        paddle.inference.create_predictor(paddle.inference.Config(DIGITS[0], "absent.pdiparams"))
    copy = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copy, oarlock.ModelError) and isinstance(copy, RuntimeError) and str(copy) == str(caught.value)


def test_a_predictor_refuses_an_input_without_data():
    predictor = paddle.inference.create_predictor(paddle.inference.Config(MODEL.parent, MODEL.stem))
    image = predictor.get_input_handle("image")
    image.copy_from_cpu(np.zeros((1, 1, 32, 8), np.float32))
    image.reshape([1, 1, 32, 16])
    with pytest.raises(oarlock.InputError, match="'image' holds no data"):
        predictor.run()


def test_lite_refuses_lists_that_it_would_misread():
    predictor = lite.create_paddle_predictor(lite_config())
    image = predictor.get_input(0)
    with pytest.raises(oarlock.InputError, match="call resize first"):
        image.set_float_data([1.0, 2.0])
    image.from_numpy(np.zeros(2, np.float32))
    with pytest.raises(oarlock.InputError, match="holds float32, not int32"):
        image.int32_data()
    with pytest.raises(oarlock.InputError, match="no output 1"):
        predictor.get_output(1)


def test_opt_refuses_an_unknown_place():
    opt = lite.Opt()
    opt.set_valid_places("abacus")
    with pytest.raises(oarlock.InputError, match="abacus"):
        opt.run()


def test_caffe_computes_other_blobs_only_once_they_are_read(compiled):
    net = caffe.Net(*TINY, caffe.TEST)
    for size in (8, 5):
        net.blobs["data"].reshape(1, 3, size, size)
        net.forward()
        assert net.blobs["conv1"].shape == (1, 4, size - 2, size - 2)
        assert net.params["fc"][0].data.shape == (5, 2)
    assert compiled == [["prob", "side"]]
    for _ in range(5):
        net.forward()
        assert net.blobs["fc"].data.shape == (1, 5)
    assert compiled[2:] == [["fc", "prob", "side"]]


def test_caffe_saves_what_loads_again(tmp_path, random):
    net = caffe.Net(*TINY, caffe.TEST)
    net.params["fc"][0].data[...] *= 2
    net.save(tmp_path / "net.caffemodel")
    x = random.normal(size=(2, 3, 8, 8))
    assert_same(oarlock.load(TINY[0], tmp_path / "net.caffemodel").run(x)["prob"], net.forward(data=x)["prob"])


def test_caffe_warns_of_layers_without_weights_and_finds_none_by_itself():
    net = caffe.Net(TINY[0], caffe.TEST)
    net.params["conv1"][0].data[...] = 1
    with pytest.warns(UserWarning, match=r"\['bn1', 'scale1', 'conv2', 'fc'\] have no weights") as caught:
        net.forward()
    assert caught[0].filename == __file__
    net = caffe.Net(TINY[0], caffe.TEST)
    net.copy_from(TINY[1])
    assert net.forward()["prob"].std() > 0


@pytest.mark.parametrize(
    ("filler", "mean", "deviation"),
    [
        ("'gaussian' mean: 1 std: 2", 1, 2),
        ("'uniform' min: -3 max: 3", 0, 3**0.5),
        ("'xavier'", 0, 0.1),
        ("'msra'", 0, 0.02**0.5),
    ],
)
def test_caffe_draws_from_a_random_filler(filler, mean, deviation):
    net = caffe.Net(
        f"""input: "x" input_shape {{ dim: 1 dim: 100 }}
        layer {{ name: "fc" type: "InnerProduct" bottom: "x" top: "y"
                 inner_product_param {{ num_output: 900 weight_filler {{ type: {filler} }} }} }}""".encode(),
        caffe.TEST,
    )
    weights = net.params["fc"][0].data
    assert (weights.mean(), weights.std()) == pytest.approx((mean, deviation), abs=deviation / 20)


def test_caffe_refuses_edits_that_would_have_no_effect():
    net = caffe.Net(*TINY, caffe.TEST)
    with pytest.raises(oarlock.UnsupportedError, match="change nothing"):
        net.params["fc"] = net.params["conv2"]
    with pytest.raises(oarlock.UnsupportedError, match="change nothing"):
        net.blobs["data"] = np.ones((2, 3, 8, 8))
    with pytest.raises(TypeError):
        net.params["fc"][0] = np.ones((5, 2))
    with pytest.raises(oarlock.InputError, match=r"the shape \[5, 2\]"):
        net.params["fc"][0] = net.params["conv2"][0]
    with pytest.raises(oarlock.InputError, match=r"the shape \[5, 2\]"):
        net.params["fc"][0].reshape(2, 5)


def test_caffe_explains_an_input_that_does_not_fit():
    net = caffe.Net(*TINY, caffe.TEST)
    net.blobs["data"].reshape(1, 5, 8, 8)
    with pytest.raises(ValueError, match=r"\[1, 5, 8, 8\] \(declared \[2, 3, 8, 8\]\).*'conv1'"):
        net.forward()


def test_caffe_refuses_training(tmp_path):
    with pytest.raises(oarlock.UnsupportedError, match="TRAIN"):
        caffe.Net(TINY[0], caffe.TRAIN)
    (tmp_path / "train.prototxt").write_text('layer { name: "images" type: "Data" top: "x" }')
    with pytest.raises(oarlock.UnsupportedError, match=r"train\.prototxt.*Data 'images' reads a data set"):
        caffe.Net(tmp_path / "train.prototxt", caffe.TEST)


def test_caffe_refuses_another_models_weights(tmp_path):
    (tmp_path / "wide.prototxt").write_text(TINY[0].read_text().replace("num_output: 5", "num_output: 6"))
    with pytest.raises(oarlock.ModelError, match="for 'fc'"):
        caffe.Net(tmp_path / "wide.prototxt", caffe.TEST).copy_from(TINY[1])


def test_opencv_takes_bytes_and_a_net_that_declares_no_shape(tmp_path, random):
    x, text = random.normal(size=(1, 3, 4, 4)), TINY[0].read_text()
    shutil.copy(TINY[1], tmp_path / "réseau.caffemodel")
    (tmp_path / "réseau.prototxt").write_text(text.replace("input_shape {", "#"))
    for net in (dnn.readNet(*tmp_path.iterdir()), dnn.readNet("caffe", TINY[1].read_bytes(), text.encode())):
        net.setInput(x)
        assert_same(net.forward("softmax"), oarlock.load(*TINY).run(x)["prob"])


def test_a_failed_save_leaves_the_old_weights(tmp_path, monkeypatch):
    def fill_the_disk(path, contents):
        with path.open("wb") as file:
            file.write(contents[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    weights = Path(shutil.copy(TINY[1], tmp_path))
    net = caffe.Net(TINY[0], weights, caffe.TEST)
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(oarlock.InputError, match=r"can't write .*tiny\.caffemodel: No space left") as caught:
        net.save(weights)
    assert isinstance(caught.value, RuntimeError)
    assert list(tmp_path.iterdir()) == [weights] and weights.read_bytes() == TINY[1].read_bytes()


def test_opencv_streams_as_caffe_does_and_a_model_starts_afresh(tmp_path, random):
    """OpenCV 4 can't run Caffe's recurrent layers at all."""
    text = b"""
        input: "x" input_shape { dim: 1 dim: 2 dim: 3 } input: "cont" input_shape { dim: 1 dim: 2 }
        layer { name: "h" type: "LSTM" bottom: "x" bottom: "cont" top: "h"
                recurrent_param { num_output: 4 weight_filler { type: "gaussian" } } }"""
    caffe.set_random_seed(0)
    caffe.Net(text, caffe.TEST).save(weights := tmp_path / "lstm.caffemodel")
    stream, net = caffe.Net(text, weights, caffe.TEST), dnn.readNetFromCaffe(text, weights)
    model = oarlock.load(text, weights)
    x, cont, steps = random.normal(size=(1, 2, 3)), np.ones((1, 2)), []
    net.setInput(x, "x")
    net.setInput(cont, "cont")
    for _ in range(3):
        steps.append(stream.forward(x=x, cont=cont)["h"].copy())
        assert_same(net.forward(), steps[-1])
        assert_same(model.run(x, cont)["h"], steps[0])
    assert abs(steps[2] - steps[0]).max() > 0.01


def test_caffe_reads_ssds_labels_and_keeps_the_settings_of_forks():
    labels = 'item { name: "/m/0k4j" label: 3 display_name: "café" } item { label: 4 }'
    items = text_format.Merge(labels, caffe_pb2.LabelMap()).item
    assert [(item.label, item.display_name) for item in items] == [(3, "café"), (4, "")]
    text = (DROPINS / "models/detector.prototxt").read_text(encoding="utf-8")
    net = text_format.Merge(text + "layer { interp_param { zoom_factor: 8 } }", caffe_pb2.NetParameter())
    again = text_format.Merge(str(caffe_pb2.NetParameter.FromString(net.SerializeToString())), type(net)())
    assert again == net and again.layer[3].interp_param.zoom_factor == 8
    assert again.layer[2].detection_output_param.code_type == caffe_pb2.PriorBoxParameter.CENTER_SIZE == 2


class Doubling:
    def __init__(self, params, blobs):
        pass

    def getMemoryShapes(self, shapes):  # noqa: N802
        return shapes

    def forward(self, inputs):
        return [inputs[0] * 2]


def test_opencv_compiles_the_layers_between_a_programs_own_once(compiled, monkeypatch):
    monkeypatch.setattr(custom, "_classes", {})
    layers = "".join(f'layer {{ name: "{x}" type: "{x}" bottom: "x" top: "x" }}' for x in ("AbsVal", "Double") * 6)
    net = dnn.readNetFromCaffe(f'input: "x" input_shape {{ dim: 1 dim: 1 }} {layers}'.encode())
    net.setInput([[-1]])
    with pytest.raises(oarlock.UnsupportedError, match=r"'Double'.*dnn_registerLayer"):
        net.forward()
    cv2.dnn_registerLayer("Double", Doubling)
    assert [net.forward().item() for _ in range(2)] == [64, 64] and len(compiled) == 6
    assert isinstance(net, cv2.dnn.Net)


def test_opencv_refuses_a_layer_that_does_not_fit_once_it_has_to_run():
    text = TINY[0].read_text(encoding="utf-8").replace("num_output: 5", "num_output: 6")
    net = dnn.readNetFromCaffe(text.encode(), TINY[1])
    net.setInput(np.zeros((1, 3, 4, 4)))
    with pytest.raises(oarlock.ModelError, match=r"InnerProduct 'fc'.*another model's"):
        net.forward("softmax")


def test_a_constant_filler_warns_only_if_it_is_used():
    text = b"""input: "x" input_shape { dim: 1 dim: 2 }
        layer { name: "gain" type: "Scale" bottom: "x" top: "y" scale_param { filler { value: 3 } } }"""
    given, left = dnn.readNetFromCaffe(text), dnn.readNetFromCaffe(text)
    given.getLayer("gain").blobs = [np.full((1, 2), 3)]
    given.setInput([[1, 2]])
    left.setInput([[1, 2]])
    with pytest.warns(UserWarning, match=r"\['gain'\] have no weights") as caught:
        assert given.forward().tolist() == left.forward().tolist() == left.forward().tolist() == [[3, 6]]
    assert [warning.filename for warning in caught] == [__file__]


def test_caffe_sizes_the_batch_norm_of_an_input_that_has_no_weights_yet():
    text = b'input: "x" input_shape { dim: 1 dim: 2 } layer { name: "bn" type: "BatchNorm" bottom: "x" top: "y" }'
    assert [blob.shape for blob in caffe.Net(text, caffe.TEST).params["bn"]] == [(2,), (2,), (1,)]
