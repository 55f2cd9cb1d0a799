import numpy as np
import pytest
from graphs import check_native, floats

from oarlock import ops

pytestmark = pytest.mark.usefixtures("isa")


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_arg_best(random, axis, largest):
    plain = [floats(random, *random.integers(1, [4, 70, 70])) for _ in range(4)]
    tied = [np.round(x * 2) for x in plain]
    special = [random.choice(np.float32(items), (5, 19, 35)) for items in ([np.inf, -np.inf], [np.nan, 0, 1, 2, 3])]
    constant = [np.full((2, 3, 19), value, np.float32) for value in (np.inf, -np.inf, np.nan)]
    check_native(lambda g, x: g.apply(ops.ArgBest(axis, largest), x), *([x] for x in plain + tied + special + constant))
