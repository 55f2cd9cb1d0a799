"""Each pass keeps a graph's meaning, with and without the others, and does the work that it is there for."""

from collections import Counter

import numpy as np
import pytest
from graphs import build_graph, check_native, floats, seeds, verified
from recordings import assert_same

from oarlock import ops
from oarlock.ir import Op, ShapeError, format_graph
from oarlock.runtime.interpreter import interpret
from oarlock.runtime.native import PASSES

CHANNELS = 6
HALVING = ops.Window((2, 2), (2, 2), (1, 1), (0, 0), (0, 0))


def conv(g, random, x, size=1, groups=1, inputs=CHANNELS, kind=ops.Conv):
    size, groups = int(size), int(groups)
    window = ops.Window((size, size), (1, 1), (1, 1), (size // 2,) * 2, (size // 2,) * 2)
    weights = floats(random, CHANNELS, inputs // groups, size, size) / size
    return g.apply(kind(window, groups), x, g.constant(weights))


def batch_norm(g, random, x):
    return g.apply(ops.BatchNorm(1e-3), x, *(g.constant(floats(random, CHANNELS) / 2 + 1) for _ in range(4)))


def doubling(window, groups):
    return ops.ConvTranspose(HALVING, groups)


def doubled(g, x, method):
    return g.apply(ops.Resize(method, ops.Alignment.ORIGIN), x, g.constant([2, 2], "f4"))


def widened(g, random, x, bias):
    return g.add(conv(g, random, g.slice(x, 1, 0, 2), inputs=2), bias)


def shuffled(g, x, groups):
    return g.apply(ops.Flatten(1, 2), g.transpose(g.apply(ops.Unflatten(1, (groups, -1)), x), [0, 2, 1, 3, 4]))


def random_block(g, random, x, other):
    """Something that keeps the shape [N, CHANNELS, H, W]."""
    constant = g.constant(floats(random, *[(), (1,), (CHANNELS, 1, 1), (1, CHANNELS, 1, 1)][random.integers(4)]))
    widths = g.integers([0, 1, 2, 0])
    blocks = [
        lambda: conv(g, random, x, random.choice([1, 3]), random.choice([1, 2, CHANNELS])),
        lambda: conv(g, random, x, 3, random.choice([1, 2]), kind=ops.ConvTranspose),
        lambda: conv(g, random, g.apply(ops.Concat(1), x, other), inputs=2 * CHANNELS),
        lambda: conv(g, random, g.add(conv(g, random, x, random.choice([1, 3])), constant)),
        lambda: g.add(x, g.apply(ops.AdaptivePool("mean", (1, 1)), widened(g, random, other, constant))),
        lambda: shuffled(g, conv(g, random, x), int(random.choice([2, 3]))),
        lambda: g.apply(ops.Pool("max", HALVING), g.relu(conv(g, random, x, 2, kind=doubling))),
        lambda: g.apply(ops.Pool("mean", HALVING), g.add(doubled(g, x, "nearest"), doubled(g, other, "linear"))),
        lambda: batch_norm(g, random, x),
        lambda: g.multiply(constant, x),
        lambda: g.elementwise(random.choice(["add", "subtract", "maximum"]), x, constant),
        lambda: g.elementwise("divide", x, 3),
        lambda: g.elementwise(random.choice(["add", "multiply"]), x, g.elementwise("tanh", other)),
        lambda: g.multiply(x, g.elementwise("sigmoid", conv(g, random, g.apply(ops.AdaptivePool("mean", (1, 1)), x)))),
        lambda: g.add(x, g.apply(ops.Reduce("max", (int(random.integers(4)),), keep_dims=True), other)),
        lambda: g.add(x, g.apply(ops.Reduce("mean", (0,)), other)),
        lambda: g.apply(ops.Softmax(int(random.integers(-4, 4))), x),
        lambda: g.apply(ops.LayerNorm(1e-2, 1), x),
        lambda: g.transpose(conv(g, random, g.transpose(x, [0, 1, 3, 2]), 3), [0, 1, 3, 2]),
        lambda: g.reshape(g.relu(g.apply(ops.Flatten(2), x)), g.shape(other)),
        lambda: g.slice(
            g.slice(g.apply(ops.Pad(), x, widths, g.integers([0] * 4), g.number(1, x.type.dtype)), 1, 0, -1), 2, 1, -1
        ),
        lambda: g.transpose(
            g.apply(ops.MatMul(), g.transpose(x, [0, 2, 3, 1]), g.constant(floats(random, 6, 6))), [0, 3, 1, 2]
        ),
    ]
    return blocks[random.integers(len(blocks))]()


@pytest.mark.parametrize("seed", seeds(20))
def test_random_graphs_keep_their_meaning_whichever_pass_is_left_out(random, seed):
    def build(g, x):
        choices, values = np.random.default_rng(seed), [x]
        for _ in range(12):
            values.append(random_block(g, choices, values[-1], values[choices.integers(len(values))]))
        return values[-1], values[choices.integers(len(values))]

    runs = [[floats(random, *shape)] for shape in [(2, CHANNELS, 13, 9), (1, CHANNELS, 1, 1), (1, CHANNELS, 8, 1)]]
    check_native(build, *runs, numpy_ops=ops.Fused)
    check_native(build, *runs, passes=[x for x in PASSES if x is not PASSES[seed % len(PASSES)]], numpy_ops=Op)
    graph = build_graph(build, runs[0])
    for rewrite in PASSES:
        for got, want in zip(interpret(verified(rewrite)(graph))(runs[0]), interpret(graph)(runs[0]), strict=True):
            assert_same(got, want)


def optimised(build, *inputs):
    graph = build_graph(build, inputs)
    for rewrite in PASSES:
        graph = rewrite(graph)
    return graph


def test_a_residual_block_becomes_two_convolutions(random):
    def build(g, x):
        stem = g.relu(batch_norm(g, random, conv(g, random, x, 3, inputs=3)))
        scaled = g.add(g.multiply(batch_norm(g, random, conv(g, random, stem, 3)), 0.7), 0.1)
        return g.relu(g.add(g.align(scaled, stem, 1), stem))

    graph = optimised(build, floats(random, 1, 3, 8, 8))
    first, second, last = (node.op for node in graph.nodes)
    assert [step.op.function for step in first.formula.steps] == ["add", "maximum"], format_graph(graph)
    assert [step.op.function for step in second.formula.steps] == ["add", "add", "maximum"]
    assert (first.head.layout, second.head.layout) == (ops.Layout.FIRST_TO_LAST, ops.Layout.CHANNELS_LAST)
    assert last == ops.Transpose((0, 3, 1, 2))


def test_linear_layers_merge_and_a_mean_moves_ahead_of_them(random):
    def build(g, x):
        merged = conv(g, random, batch_norm(g, random, conv(g, random, x, 3, inputs=3)))
        return g.apply(
            ops.AdaptivePool("mean", (1, 1)), widened(g, random, merged, g.constant(floats(random, 6, 1, 1)))
        )

    graph = optimised(build, floats(random, 1, 3, 8, 8))
    heads = [type(getattr(node.op, "head", node.op)) for node in graph.nodes]
    assert heads[:4] == [ops.Conv, ops.Slice, ops.AdaptivePool, ops.Conv], format_graph(graph)


def test_a_channel_shuffle_keeps_the_channels_last(random):
    graph = optimised(
        lambda g, x: conv(g, random, shuffled(g, conv(g, random, x, inputs=3), 2)), floats(random, 1, 3, 4, 4)
    )
    assert [node.op.order for node in graph.nodes if type(node.op) is ops.Transpose] == [(0, 1, 2, 4, 3), (0, 3, 1, 2)]


def test_equal_work_is_done_once_and_constants_at_load(random):
    def build(g, x):
        return g.add(g.transpose(x, [1, 0]), g.apply(ops.Softmax(0), g.constant([1, 2], "f4"))), g.shape(x), g.shape(x)

    kinds = Counter(type(node.op) for node in optimised(build, floats(random, 2, 3)).nodes)
    assert (kinds[ops.Softmax], kinds[ops.ShapeOf]) == (0, 1)


def test_arithmetic_ahead_of_a_rounding_is_not_reordered():
    x = np.arange(1, 2000, dtype=np.float32) * np.float32(0.07)
    check_native(lambda g, x: g.elementwise("floor", g.elementwise("divide", x, 0.07)), [x])


def test_a_folded_batch_norm_still_checks_its_channels(random):
    run = interpret(optimised(lambda g, x: batch_norm(g, random, x), floats(random, 1, CHANNELS, 2, 2)))
    with pytest.raises(ShapeError, match="must have size 6"):
        run([floats(random, 1, 1, 2, 2)])


@pytest.mark.parametrize("filters", [1, 5, 40])
def test_a_pointwise_convolution_with_computed_filters_runs_natively(random, filters):
    pointwise = ops.Conv(ops.Window((1, 1), (1, 1), (1, 1), (0, 0), (0, 0)))
    runs = [[floats(random, batch, CHANNELS, 5, 9), floats(random, filters, CHANNELS, 1, 1)] for batch in (1, 2)]
    check_native(lambda g, x, weights: g.relu(g.apply(pointwise, x, weights)), *runs, numpy_ops=ops.View)
