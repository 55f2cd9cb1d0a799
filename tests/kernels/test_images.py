import numpy as np
import pytest
from graphs import check_native, floats, seeds

from oarlock import ops


def pairs(random, low, high):
    return tuple(random.integers(low, high + 1, 2).tolist())


def images(random, count=4):
    return [
        [floats(random, random.integers(1, 3), random.integers(1, 90), *pairs(random, 4, 19))] for _ in range(count)
    ]


@pytest.mark.parametrize("kind", ["max", "mean"])
@pytest.mark.parametrize("seed", seeds(6))
def test_pool(random, kind, seed):
    sizes, strides, padding = pairs(random, 1, 4), pairs(random, 1, 3), (pairs(random, 0, 2), pairs(random, 0, 2))
    window = ops.Window(sizes, strides, (1, 1), *padding, rounding=random.choice(list(ops.Rounding)))
    pool = ops.Pool(kind, window, random.choice(list(ops.Divisor)))
    check_native(lambda g, x: g.apply(pool, x), *images(random))


@pytest.mark.parametrize("kind", ["max", "mean"])
@pytest.mark.parametrize("counts", [(1, 1), (3, 2), (1, 25)])
def test_adaptive_pool(random, kind, counts):
    with_nan = floats(random, 1, 5, 70, 70)
    with_nan[0, 2, 3, 4] = np.nan
    check_native(lambda g, x: g.apply(ops.AdaptivePool(kind, counts), x), *images(random), [with_nan])


@pytest.mark.parametrize("method", ["nearest", "linear"])
@pytest.mark.parametrize("alignment", list(ops.Alignment))
def test_resize(random, method, alignment):
    runs = [[x, random.integers(1, 30, 2)] for (x,) in images(random)]
    resize = ops.Resize(method, alignment)
    check_native(lambda g, x, size: g.relu(g.apply(resize, x, g.reshape(size, [2]))), *runs, numpy_ops=ops.View)


@pytest.mark.parametrize("seed", seeds(4))
def test_maximum_positions(random, seed):
    sizes, strides, before, after = (tuple(random.integers(low, 4, 2).tolist()) for low in (1, 1, 0, 0))
    pool = ops.Pool("max", ops.Window(sizes, strides, (1, 1), before, after, rounding=ops.Rounding.CEIL))
    runs = [[np.round(floats(random, 2, 3, *random.integers(3, 20, 2)), digits)] for digits in (0, 1, 4)]
    runs.append([random.choice(np.float32([np.nan, -np.inf, np.inf, 0]), (1, 2, 9, 7))])
    check_native(lambda g, x: g.apply(ops.MaximumPositions(pool), x), *runs)
