"""What one run may take."""

import subprocess
import sys

import numpy as np
import pytest
from programs import op, write_model

import oarlock
from oarlock import ops
from oarlock.ir import ShapeError
from oarlock.limits import under
from oarlock.ops.arrays import array_of

X = np.ones((1, 1, 10, 10), np.float32)


def enlarging(folder, side, *more):
    resize = op("nearest_interp_v2", {"X": "x"}, {"Out": "y"}, out_h=side, out_w=side, align_corners=False)
    outputs = ["y", *(f"z{index}" for index in range(len(more)))]
    others = [op(type, {"X": "y"}, {"Out": name}) for type, name in zip(more, outputs[1:], strict=True)]
    return write_model(folder, {"x": ("float32", [1, 1, -1, -1])}, [resize, *others], outputs)


@pytest.fixture(params=["native", "reference"])
def backend(request):
    return request.param


@pytest.mark.parametrize("side", [10**5, 10**8])
def test_a_vast_result_is_refused_before_it_is_allocated(tmp_path, backend, side):
    with pytest.raises(oarlock.InputError, match=r"'x' of shape.*nearest_interp_v2.*bytes of memory.*run_bytes"):
        oarlock.load(enlarging(tmp_path, side), backend=backend).run(X)


@pytest.mark.parametrize("others", [("relu", "tanh", "exp"), ("sinh", "asinh", "atan")], ids=["kernels", "NumPy"])
def test_tensors_that_are_held_at_once_count_together(tmp_path, backend, others):
    def run(megabytes):
        limits = oarlock.Limits(run_bytes=megabytes * 10**6)
        return oarlock.load(enlarging(tmp_path, 500, *others), backend=backend, limits=limits).run(X)

    with pytest.raises(oarlock.InputError, match="the limit is 3,000,000"):
        run(3)
    assert [y.shape for y in run(9)] == [(1, 1, 500, 500)] * 4


@pytest.mark.parametrize("dtype", [np.float64, np.int32, np.float32])
def test_an_input_that_must_be_copied_counts(tmp_path, dtype):
    vast = np.broadcast_to(dtype(1), (1, 1, 10**8, 10**8))
    with pytest.raises(oarlock.InputError, match=r"input 'x'.*converting it needs 40,000,000,000,000,000.*run_bytes"):
        oarlock.load(enlarging(tmp_path, 1)).run(vast)
    with pytest.raises(oarlock.InputError, match="enough memory for the input 'x'"):
        oarlock.load(tmp_path, limits=oarlock.Limits(run_bytes=2**62)).run(vast)


def test_weights_that_many_layers_pack_count(tmp_path):
    """Layers that take a weight in the same way share one packed copy."""

    def load(*arrangements):
        layers = [
            step
            for n, groups in enumerate(arrangements)
            for step in (
                op("reshape2", {"X": "w"}, {"Out": f"w{n}"}, shape=[256 * groups, 256 // groups, 1, 1]),
                op("conv2d", {"Input": "x", "Filter": f"w{n}"}, {"Output": f"y{n}"}, groups=groups, strides=[1, n + 1]),
            )
        ]
        outputs, weights = [f"y{n}" for n in range(len(arrangements))], {"w": np.eye(256, dtype=np.float32)}
        write_model(tmp_path, {"x": ("float32", [1, 256, 1, 1])}, layers, outputs, weights)
        return oarlock.load(tmp_path, limits=oarlock.Limits(run_bytes=10**6))

    assert len(load(*[1] * 20).run(np.ones((1, 256, 1, 1)))) == 20
    with pytest.raises(oarlock.ModelError, match=r"bytes of memory.*run_bytes"):
        load(1, 2, 4, 8, 16)


def test_what_a_loop_gathers_counts():
    def body(operands):
        (gathered,) = operands
        return [np.array(True), *ops.ArrayWrite().results([gathered, np.array(len(gathered)), X.copy()])]

    with under(oarlock.Limits(run_bytes=10**5)), pytest.raises(ShapeError, match="bytes of memory"):
        ops.While((), 1).drive([body], [array_of([])])


def test_nested_loops_share_their_iterations():
    def counting(inner):
        def body(operands):
            inner()
            return [operands[0] < 9, operands[0] + 1]

        return lambda: ops.While((), 1).drive([body], [np.array(0)])

    with under(oarlock.Limits(iterations=110)):
        assert counting(counting(list))() == [10]
    with under(oarlock.Limits(iterations=109)), pytest.raises(ShapeError, match="the limit is 109"):
        counting(counting(list))()


WITH_LITTLE_MEMORY = """
import resource, sys, numpy as np, oarlock
model, x = oarlock.load(sys.argv[1], backend=sys.argv[2]), np.ones((1, 1, 10, 10), np.float32)
model.run(x)
mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**28,) * 2)
try:
    model.run(x.repeat(1000, 0))
except oarlock.InputError as error:
    print(isinstance(error, MemoryError), error, model.run(x)[0].shape)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_memory_that_the_system_refuses_is_an_error_and_does_no_harm(tmp_path, backend):
    command = [sys.executable, "-c", WITH_LITTLE_MEMORY, enlarging(tmp_path, 1000), backend]
    printed = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert printed.startswith("True there isn't enough memory to run on 'x' of shape [1000, 1, 10, 10]")
    assert printed.endswith("(1, 1, 1000, 1000)\n")
