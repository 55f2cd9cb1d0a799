import numpy as np
import pytest
from graphs import check_native, floats

from oarlock import ops


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_arg_best(random, axis, largest):
    plain = [floats(random, *random.integers(1, [4, 70, 70])) for _ in range(4)]
    tied = [np.round(x * 2) for x in plain]
    special = [random.choice(np.float32(items), (5, 19, 35)) for items in ([np.inf, -np.inf], [np.nan, 0, 1, 2, 3])]
    constant = [np.full((2, 3, 19), value, np.float32) for value in (np.inf, -np.inf, np.nan)]
    check_native(lambda g, x: g.apply(ops.ArgBest(axis, largest), x), *([x] for x in plain + tied + special + constant))


@pytest.mark.parametrize("largest", [True, False])
def test_top_k(random, largest):
    plain = [floats(random, *random.integers(1, [4, 5, 400])) for _ in range(4)]
    tied = [np.round(x * 2) for x in plain]
    special = [random.choice(np.float32([np.inf, -np.inf, np.nan, -np.nan, 0, -0.0, 1]), (2, 3, 35))]
    tensors = [*plain, *tied, *special, np.sort(plain[0]), np.full((1, 2, 19), np.nan, np.float32)]
    runs = [[x, np.array([count])] for x in tensors for count in (0, 1, x.shape[-1] // 3, x.shape[-1])]
    check_native(
        lambda g, x, count: g.apply_all(ops.TopK(-1, largest), x, g.reshape(count, [1])), *runs, numpy_ops=ops.View
    )


@pytest.mark.parametrize(
    "pooling",
    [
        ops.Pool("max", ops.Window((2, 2), (2, 2), (1, 1), (0, 0), (0, 0))),
        ops.Pool("max", ops.Window((3, 2), (1, 2), (1, 1), (1, 2), (1, 2))),
        ops.AdaptivePool("max", (3, 5)),
    ],
)
def test_maximum_positions(random, pooling):
    plain = [floats(random, *random.integers(2, [3, 5, 20, 20])) for _ in range(3)]
    special = random.choice(np.float32([np.inf, -np.inf, -np.inf, np.nan, 0]), (1, 3, 9, 9))
    runs = [[x] for x in (*plain, *map(np.round, plain), special)]
    check_native(lambda g, x: g.apply(ops.MaximumPositions(pooling), x), *runs)
