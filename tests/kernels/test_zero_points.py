"""Layers on levels that had a zero point. Steps are powers of two, so the answers are the reference's to the bit."""

import numpy as np
import pytest
from graphs import build_graph, check_native, compile_for_tests, floats

from oarlock import ops
from oarlock.ir import FLOAT32

CHANNELS = 20


@pytest.mark.parametrize("groups", [1, CHANNELS])
@pytest.mark.parametrize(("rank", "zero", "least_weight"), [(1, 37, -90), (2, 201, -200)])
def test_padding_stands_for_zero(random, groups, rank, zero, least_weight):
    window = ops.Window(*((number,) * rank for number in (3, 2, 1, 2, 1)))
    weights = random.integers(least_weight, least_weight + 256, (CHANNELS, CHANNELS // groups, *window.sizes), np.int16)

    def build(g, x):
        levels = g.apply(ops.Quantize(-zero, 255 - zero, True), x, g.number(32, FLOAT32))
        operands = (g.apply(ops.Dequantize(), y, g.number(1 / 32, FLOAT32)) for y in (levels, g.constant(weights)))
        return g.apply(ops.Conv(window, groups), *operands)

    ties = [np.round(floats(random, 2, CHANNELS, *[9] * rank) * 64) / 64]
    check_native(build, ties, compare=np.testing.assert_array_equal)
    (step,) = compile_for_tests(build_graph(build, ties)).steps
    assert "int8" in {source.arithmetic for source in step.segment.sources.values()}
