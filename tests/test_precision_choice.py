"""Which precision a model is compiled at: by an argument, a flag, the environment or an old runtime's switch."""

import copy
import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from samples import json_of, write_classifier
from samples import oarlock as command

import oarlock
from oarlock.api import read_back
from oarlock.cli.commands import bench
from oarlock.cli.demo import MODEL
from oarlock.compat import caffe, stand_ins
from oarlock.compat.cv2 import dnn, installed
from oarlock.compat.paddle import inference
from oarlock.compat.paddle.fluid import core
from oarlock.compat.paddlelite import lite
from oarlock.program.plan import Plan

NET = "deploy.prototxt"
IMAGE = np.ones((1, 3, 32, 32), np.float32)
HALF, BFLOAT16 = inference.PrecisionType.Half, inference.PrecisionType.Bfloat16
EXPORT = "export", NET, "--target", "aarch64-linux-gnu", "-o", "out"
RUNNING = [["run", NET, "image.npy"], ["bench", NET, "--runs", "1", "--profile"], ["check", NET], ["demo"]]

pytestmark = pytest.mark.filterwarnings("ignore:.*runs on the CPU")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(write_classifier(tmp_path).parent)
    monkeypatch.setattr(stand_ins, "_warned_packages", set())
    monkeypatch.setattr(installed, "opencv", lambda: None)
    np.save("image.npy", IMAGE)


@pytest.fixture
def compiled(monkeypatch):
    """Calls a function, and gives the precisions that the lowerings saw meanwhile."""
    seen, start = set(), Plan.__init__

    def noting(plan, *arguments):
        start(plan, *arguments)
        seen.add(plan.precision)

    def during(function, *arguments, **settings):
        seen.clear()
        function(*arguments, **settings)
        return sorted(seen)

    monkeypatch.setattr(Plan, "__init__", noting)
    return during


@pytest.mark.parametrize(
    ("variable", "given", "wanted"),
    [
        ("", None, "float32"),
        ("", "fast", "fast"),
        ("FAST", None, "fast"),
        ("fast", "float32", "float32"),
        ("nonsense", "fast", "fast"),
    ],
)
def test_the_argument_comes_before_the_variable(compiled, monkeypatch, variable, given, wanted):
    monkeypatch.setenv("OARLOCK_PRECISION", variable)
    assert compiled(oarlock.load, NET, precision=given) == [wanted]


@pytest.mark.parametrize("bad", ["fp16", "", 16, np.float32, ["fast"], np.array(["fast", "fast"])], ids=repr)
def test_a_bad_argument_is_named(bad):
    with pytest.raises(oarlock.InputError) as caught:
        oarlock.load(NET, precision=bad)
    assert str(caught.value) == f"precision must be 'float32' or 'fast', not {bad!r}"


@pytest.mark.parametrize(("stored", "other"), [("fast", "float32"), ("float32", "fast")])
def test_a_pickle_keeps_its_precision(compiled, monkeypatch, stored, other):
    monkeypatch.setenv("OARLOCK_PRECISION", stored)
    model = copy.copy(oarlock.load(NET))
    monkeypatch.setenv("OARLOCK_PRECISION", other)
    assert compiled(pickle.loads, pickle.dumps(pickle.loads(pickle.dumps(model)))) == [stored]


@pytest.mark.parametrize("variable", ["fast", "nonsense"])
def test_what_writes_files_ignores_the_variable(compiled, monkeypatch, variable):
    monkeypatch.setenv("OARLOCK_PRECISION", variable)
    monkeypatch.setattr(read_back, "_WORTH_COMPILING", 0)
    assert compiled(oarlock.convert, NET, "converted", to="paddle") == ["float32"]
    assert compiled(json_of, *EXPORT) == ["float32"]


@pytest.mark.parametrize("arguments", [*RUNNING, EXPORT, ["check", NET, "--expected", "saved.npz"]], ids=" ".join)
def test_a_command_takes_the_flag(compiled, arguments):
    np.savez("saved.npz", data=IMAGE, prob=oarlock.load(NET, backend="reference").run(IMAGE)[0])
    assert compiled(json_of, *arguments) == ["float32"]
    assert compiled(json_of, *arguments, "--precision", "fast") == ["fast"]
    refusal = command(*arguments, "--precision", "fp16")
    assert refusal.exit_code == 2 and "'fp16'" in refusal.stderr


@pytest.mark.parametrize("arguments", RUNNING, ids=" ".join)
def test_a_command_that_runs_the_model_heeds_the_variable(compiled, monkeypatch, arguments):
    monkeypatch.setenv("OARLOCK_PRECISION", "fast")
    assert compiled(json_of, *arguments) == ["fast"]
    monkeypatch.setenv("OARLOCK_PRECISION", "fp16")
    assert command(*arguments).stderr == "Error: OARLOCK_PRECISION must be 'float32' or 'fast', not 'fp16'\n"


def test_the_tolerance_of_check_suits_the_precision_unless_it_is_given():
    np.savez("saved.npz", data=IMAGE, prob=oarlock.load(NET, backend="reference").run(IMAGE)[0] + 0.005)
    check = "check", NET, "--expected", "saved.npz"
    assert json_of(*check, status=1)["precision"] == "float32"
    assert json_of(*check, "--precision", "fast")["precision"] == "fast"
    assert json_of(*check, "--precision", "fast", "--tolerance", "0", status=1)["tolerance"] == 0


def test_a_profile_rates_only_float32_against_the_peak(monkeypatch):
    def with_an_integer_layer(*arguments, profile=bench.profile):
        return [replace(x, arithmetic="int16") if x.origin.name == "conv1" else x for x in profile(*arguments)]

    monkeypatch.setattr(bench, "profile", with_an_integer_layer)
    flags = "bench", NET, "--runs", "1", "--profile", "--trace", "trace.json"
    layers = {layer["name"]: layer for layer in json_of(*flags)["profile"]["layers"]}
    assert [layers[name]["arithmetic"] for name in ("conv1", "fc8", "prob")] == ["int16", "float32", None]
    assert layers["conv1"]["share_of_peak"] is None
    assert min(layers["conv1"]["gflops_per_second"], layers["fc8"]["share_of_peak"]) > 0
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert {event["args"]["arithmetic"] for event in events if event["name"] == "conv1"} == {"int16"}
    (row,) = (line for line in command(*flags).stdout.splitlines() if "conv1" in line)
    assert "int16" in row and row.count("%") == 1


def on_paddle(*switches):
    config = inference.Config(MODEL.with_suffix(".pdmodel"), MODEL.with_suffix(".pdiparams"))
    for name, *arguments in switches:
        getattr(config, name)(*arguments)
    return inference.create_predictor(inference.Config(config))


def on_paddle_1():
    config = core.AnalysisConfig(MODEL.with_suffix(".pdmodel"), MODEL.with_suffix(".pdiparams"))
    config.enable_tensorrt_engine(max_batch_size=2, precision_mode=core.AnalysisConfig.Precision.Half)
    assert config.tensorrt_precision_mode() == HALF
    return core.create_paddle_predictor(config)


def on_lite(*precisions, opencl=lite.CLPrecisionType.CL_PRECISION_AUTO):
    config = lite.CxxConfig() if precisions else lite.MobileConfig()
    config.set_model_dir(MODEL.parent)
    config.set_opencl_precision(opencl)
    if precisions:
        config.set_valid_places(lite.Place(lite.TargetType.ARM, lite.PrecisionType[name]) for name in precisions)
    return lite.create_paddle_predictor(config)


def on_opencv(*targets):
    net = dnn.readNetFromCaffe(NET, "net.caffemodel")
    for target in targets:
        net.setPreferableTarget(target)
    net.setInput(IMAGE)
    net.forward()
    return net


def on_caffe():
    caffe.Net(NET, "net.caffemodel", caffe.TEST).forward()


PLAIN = {
    "paddle": on_paddle,
    "oneDNN off": lambda: on_paddle(["enable_mkldnn_bfloat16"], ["disable_mkldnn"]),
    "GPU 2": lambda: on_paddle(["enable_use_gpu", 100, 2]),  # Half is 2 as well.
    "GPU off": lambda: on_paddle(["enable_use_gpu", 100, 0, HALF], ["disable_gpu"]),
    "TensorRT int8": lambda: on_paddle(["enable_tensorrt_engine", 1, 1, 3, inference.PrecisionType.Int8]),
    "IPU": lambda: on_paddle(["set_ipu_config"]),
    "lite": on_lite,
    "lite places": lambda: on_lite("INT8", "FP32"),
    "opencv": on_opencv,
    "opencv back": lambda: on_opencv(dnn.DNN_TARGET_CPU_FP16, dnn.DNN_TARGET_CUDA),
    "caffe": on_caffe,
}
ROUNDING = {
    "mkldnn": lambda: on_paddle(["enable_mkldnn"], ["enable_mkldnn_bfloat16"]),
    "oneDNN": lambda: on_paddle(["enable_onednn_bfloat16"]),
    "GPU": lambda: on_paddle(["enable_use_gpu", 100, 0, BFLOAT16]),
    "TensorRT": on_paddle_1,
    "custom device": lambda: on_paddle(["enable_custom_device", "npu", 0, HALF]),
    "lite engine": lambda: on_paddle(["enable_lite_engine", HALF]),
    "OpenVINO": lambda: on_paddle(["enable_openvino_engine", BFLOAT16]),
    "IPU": lambda: on_paddle(["enable_ipu"], ["set_ipu_config", True, 1]),
    "lite places": lambda: on_lite("FP16", "FP32"),
    "lite OpenCL": lambda: on_lite(opencl=lite.CLPrecisionType.CL_PRECISION_FP16),
    "opencv CPU": lambda: on_opencv(dnn.DNN_TARGET_CPU_FP16),
    "opencv OpenCL": lambda: on_opencv(dnn.DNN_TARGET_OPENCL_FP16),
    "opencv CUDA": lambda: on_opencv(dnn.DNN_TARGET_CUDA_FP16),
}


@pytest.mark.parametrize("program", PLAIN.values(), ids=PLAIN)
def test_a_drop_in_is_float32_unless_the_variable_says_fast(compiled, monkeypatch, program):
    assert compiled(program) == ["float32"]
    monkeypatch.setenv("OARLOCK_PRECISION", "fast")
    assert compiled(program) == ["fast"]


@pytest.mark.parametrize("program", ROUNDING.values(), ids=ROUNDING)
def test_a_switch_for_16_bits_is_fast_unless_the_variable_says_float32(compiled, monkeypatch, program):
    assert compiled(program) == ["fast"]
    monkeypatch.setenv("OARLOCK_PRECISION", "float32")
    assert compiled(program) == ["float32"]


def test_opencv_changes_its_target_between_runs(compiled):
    net = on_opencv()
    net.setPreferableTarget(dnn.DNN_TARGET_CPU_FP16)
    assert compiled(net.forward) == ["fast"]
    net.setParam("fc8", 1, np.zeros(4))
    assert compiled(net.forward) == ["fast"]


@pytest.mark.parametrize("program", [lambda: oarlock.load(NET), on_paddle, on_lite, on_opencv, on_caffe])
def test_a_bad_variable_is_named(monkeypatch, program):
    monkeypatch.setenv("OARLOCK_PRECISION", "bf16")
    with pytest.raises(oarlock.InputError, match="OARLOCK_PRECISION must be 'float32' or 'fast', not 'bf16'"):
        program()
