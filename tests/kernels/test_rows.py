import numpy as np
import pytest
from graphs import check_native, floats

from oarlock import ops


def tensors(random, count=6):
    return [[floats(random, *random.integers(1, [4, 80, 80]))] for _ in range(count)]


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_softmax(random, axis):
    masked = np.array([[[0, -np.inf, 1e4, -1e4, 1e4], [np.nan, 1, 2, 3, 4]]] * 2, np.float32)
    check_native(lambda g, x: g.apply(ops.Softmax(axis), g.multiply(x, 9)), *tensors(random), [masked])


@pytest.mark.parametrize("axis", [1, -1])
def test_layer_norm(random, axis):
    runs = [[x, floats(random, x.shape[-1])] for (x,) in [*tensors(random), [floats(random, 2, 3, 50) + 1000]]]
    check_native(lambda g, x, scale: g.multiply(g.apply(ops.LayerNorm(1e-5, axis), x), scale), *runs)


@pytest.mark.parametrize("kind", ["sum", "mean", "prod", "max", "min"])
@pytest.mark.parametrize("axes", [(0,), (1,), (-1,), (1, 2), None])
def test_reduce(random, kind, axes):
    check_native(lambda g, x: g.apply(ops.Reduce(kind, axes), x), *tensors(random))


@pytest.mark.parametrize("kind", ["mean", "max"])
def test_long_rows_are_reduced_in_parts(random, kind):
    shapes = (3, 4096, 1), (3, 4097, 1), (2, 3 * 4096 + 17, 1), (1, 4100, 2)
    check_native(lambda g, x: g.reduce(kind, x, 1), *([floats(random, *shape) + 1] for shape in shapes))
