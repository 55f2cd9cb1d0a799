import numpy as np
import pytest
from graphs import check_native, floats

from oarlock import ops


@pytest.mark.parametrize("has_first_states", [False, True])
@pytest.mark.parametrize("cell", [ops.Lstm(gates="ifoc", padded=True), ops.SimpleRnn(padded=True)], ids=["lstm", "rnn"])
def test_streams(random, cell, has_first_states):
    hidden = int(random.choice([3, 16, 21]))
    weights = floats(random, hidden, len(cell.gates) * hidden) / 4

    def run(steps, streams):
        shares = random.choice(np.float32([0, 1, 1, 1, 0.5]), (steps, streams))
        firsts = [floats(random, streams, hidden) for _ in range(cell.state_count * has_first_states)]
        return [floats(random, steps, streams, weights.shape[1]), shares, *firsts]

    def build(g, x, shares, *firsts):
        return g.apply_all(ops.Streams(cell), x, shares, g.constant(weights), *firsts)

    check_native(build, run(9, 2), run(1, 1), run(5, 19), run(0, 3))
