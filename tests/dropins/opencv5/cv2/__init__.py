"""What the tests need of OpenCV 5, which reads no Caffe models. `make dropins` uses the real one."""

from types import SimpleNamespace

error = type("error", (Exception,), {})


def _read_net(model, *arguments):
    raise error(f"OpenCV was asked for {model}")


dnn = SimpleNamespace(readNet=_read_net, DNN_BACKEND_OPENCV=3, DNN_TARGET_CPU=0)
vars().update(getNumThreads=lambda: 1, dnn_registerLayer=lambda *_: None, dnn_unregisterLayer=lambda _: None)
