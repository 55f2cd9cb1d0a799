"""`install` and `python -m oarlock.compat`, each in a process of its own."""

import os
import subprocess
import sys
import textwrap

import pytest
from dropin_scripts import DROPINS, ON_OARLOCK
from specimens import link


def run(command, folder, path=""):
    environment = {**os.environ, "PYTHONPATH": str(path)}
    finished = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return finished.returncode, finished.stdout, finished.stderr


def assert_passes(code, folder, path=""):
    assert run([sys.executable, "-W", "error", "-c", textwrap.dedent(code)], folder, path) == (0, "", "")


def test_only_install_changes_what_imports_give(tmp_path):
    (tmp_path / "paddle.py").write_text("raise SystemExit('the real one')")
    code = """
        import importlib.util, sys, pytest, oarlock
        assert "oarlock.compat" not in sys.modules
        finders = list(sys.meta_path)
        from oarlock.compat import caffe, cv2, install, paddle, paddlelite
        assert sys.meta_path == finders and not {"caffe", "cv2", "paddle", "paddlelite"} & set(sys.modules)

        install("caffe")
        assert not importlib.util.find_spec("paddlelite")
        install()
        install()
        assert len(sys.meta_path) == len(finders) + 1 and "cv2" not in sys.modules
        from caffe.proto import caffe_pb2
        from paddle.inference import Config
        assert Config is paddle.inference.Config and caffe_pb2 is caffe.proto.caffe_pb2
        assert paddle.__spec__.name == "oarlock.compat.paddle"
        with pytest.raises(oarlock.UnsupportedError, match="caffe.draw") as caught:
            import caffe.draw
        assert isinstance(caught.value, ImportError)
        with pytest.raises(ImportError, match="'XpuConfig'"):
            from paddle.inference import XpuConfig
        with pytest.raises(oarlock.InputError, match="torch"):
            install("torch")
    """
    assert_passes(code, tmp_path)


def test_onnx_runtime_is_hidden_only_by_name_and_checks_no_conversion(tmp_path):
    (tmp_path / "onnxruntime.py").write_text("is_real = True")
    code = f"""
        import sys, oarlock.compat
        oarlock.compat.install()
        assert __import__("onnxruntime").is_real
        del sys.modules["onnxruntime"]

        oarlock.compat.install("onnxruntime")
        import onnxruntime
        assert onnxruntime is oarlock.compat.onnxruntime
        onnxruntime.InferenceSession = None
        note = oarlock.convert({str(DROPINS / "models/tiny.prototxt")!r}, "tiny.onnx", to="onnx").note
        assert "reference evaluator" in note, note
    """
    assert_passes(code, tmp_path)


@pytest.mark.slow
def test_a_real_package_that_is_imported_stays_and_so_does_opencv_4(tmp_path):
    (tmp_path / "caffe.py").write_text("")
    (tmp_path / "cv2.py").write_text("class dnn: readNetFromCaffe = readNet = 4")
    code = """
        import caffe as real, pytest, oarlock.compat
        with pytest.warns(UserWarning, match="the real caffe is imported already"):
            oarlock.compat.install()
        import caffe, cv2, paddle
        assert caffe is real and cv2.dnn.readNet == cv2.dnn.readNetFromCaffe == 4
    """
    assert_passes(code, tmp_path)


@pytest.mark.parametrize("start", ["import cv2; install(); install()", "install(); from oarlock.compat import cv2"])
@pytest.mark.slow
def test_opencv_5_gains_caffe_and_keeps_the_rest(start):
    code = f"""
        import pytest
        from oarlock.compat import install
        {start}
        with pytest.raises(cv2.error, match="OpenCV was asked for model.onnx"):
            cv2.dnn.readNet("model.onnx")
        model = cv2.dnn_DetectionModel("model.onnx")
        assert type(model).__module__ == "cv2" and isinstance(model, cv2.dnn.Model)
        cv2.dnn_registerLayer("Slice", object)
        cv2.dnn_registerLayer("Slice", dict)
        assert cv2.LAYERS == dict(Slice=dict)
        cv2.dnn_unregisterLayer("Slice")
        assert not cv2.LAYERS
        assert cv2.dnn.readNetFromCaffe("tiny.prototxt").getLayerId("fc") == 11
    """
    assert_passes(code, DROPINS / "models", DROPINS / "opencv5")


REPORT = """
import atexit, sys
atexit.register(lambda: print(vars(sys.modules["__main__"]) is globals()))
print(sys.argv, sys.path, __name__, __file__, __package__, __spec__ and __spec__.name)
sys.exit(3) if "--exit" in sys.argv else "--fail" in sys.argv and 1 / 0
"""


RARER = [pytest.param(x, marks=pytest.mark.slow) for x in ("app --exit", "absent.py", "-m absent")]


@pytest.mark.parametrize("arguments", ["app/tool.py -h --exit", "link.py --fail", "-m app.tool -m x", *RARER])
def test_a_program_runs_as_python_runs_it(arguments, tmp_path):
    (tmp_path / "app").mkdir()
    for name in ("tool.py", "__main__.py"):
        (tmp_path / "app" / name).write_text(REPORT)
    if "link" in arguments:
        link(tmp_path / "link.py", "app/tool.py")
    assert run([*ON_OARLOCK, *arguments.split()], tmp_path) == run([sys.executable, *arguments.split()], tmp_path)


@pytest.mark.slow
def test_a_spawned_process_has_the_drop_ins_too(tmp_path):
    code = """
        import multiprocessing, caffe, onnxruntime
        def version(): return f"{caffe.__version__} {onnxruntime.__name__}"
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply_async(version).get(300))
    """
    (tmp_path / "pool.py").write_text(textwrap.dedent(code))
    assert run([*ON_OARLOCK, "--onnxruntime", "pool.py"], tmp_path) == (0, "1.0.0 oarlock.compat.onnxruntime\n", "")


@pytest.mark.slow
def test_no_program_gives_the_usage(tmp_path):
    status, _, message = run(ON_OARLOCK, tmp_path)
    assert status == 2 and message.startswith("usage:")
