"""Checks an ONNX file, and runs it in ONNX Runtime."""

import onnx
import onnxruntime
from serving import serve


def load(path):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    inputs = [port.name for port in session.get_inputs()]

    def run(tensors):
        return [(array, []) for array in session.run(None, {name: x for name, (x, _) in zip(inputs, tensors)})]

    return inputs, [port.name for port in session.get_outputs()], run


serve(load)
