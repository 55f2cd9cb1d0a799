"""Each pass keeps a graph's meaning, with and without the others, and does the work that it is there for."""

from collections import Counter

import numpy as np
import pytest
from graphs import build_graph, check_fast, check_native, floats, machines, seeds, verified
from random_graphs import GLOBAL_MEAN, Layers, RandomGraph
from recordings import assert_same

from oarlock import ops
from oarlock.compiler import PASSES
from oarlock.ir import Op, ShapeError, format_graph
from oarlock.reference import interpret

CHANNELS = 6


@pytest.mark.parametrize("seed", seeds(20))
def test_random_graphs_keep_their_meaning_whichever_pass_is_left_out(seed):
    case = RandomGraph([seed], length=6)
    check_native(case.build, *case.runs, numpy_ops=case.numpy_ops)
    check_fast(case.build, *case.runs, on=machines()[seed % 4])
    others = [x for x in PASSES if x is not PASSES[seed % len(PASSES)]]
    check_native(case.build, *case.runs, passes=others, numpy_ops=Op)
    graph, inputs = build_graph(case.build, case.runs[0]), case.runs[0]
    for rewrite in PASSES:
        for got, want in zip(interpret(verified(rewrite)(graph))(inputs), interpret(graph)(inputs), strict=True):
            assert_same(got, want)


def optimised(build, *inputs):
    graph = build_graph(build, inputs)
    for rewrite in PASSES:
        graph = rewrite(graph)
    return graph


def test_a_residual_block_becomes_two_convolutions(random):
    def build(g, x):
        make = Layers(g, random, CHANNELS)
        stem = g.relu(make.batch_norm(make.conv(x, 3, inputs=3)))
        scaled = g.add(g.multiply(make.batch_norm(make.conv(stem, 3)), 0.7), 0.1)
        return g.relu(g.add(g.align(scaled, stem, 1), stem))

    graph = optimised(build, floats(random, 1, 3, 8, 8))
    first, second, last = (node.op for node in graph.nodes)
    assert [step.op.function for step in first.formula.steps] == ["add", "maximum"], format_graph(graph)
    assert [step.op.function for step in second.formula.steps] == ["add", "add", "maximum"]
    assert (first.head.layout, second.head.layout) == (ops.Layout.FIRST_TO_LAST, ops.Layout.CHANNELS_LAST)
    assert last == ops.Transpose((0, 3, 1, 2))


def test_linear_layers_merge_and_a_mean_moves_ahead_of_them(random):
    def build(g, x):
        make = Layers(g, random, CHANNELS)
        return g.apply(GLOBAL_MEAN, make.widened(make.conv(make.batch_norm(make.conv(x, 3, inputs=3)))))

    graph = optimised(build, floats(random, 1, 3, 8, 8))
    heads = [type(getattr(node.op, "head", node.op)) for node in graph.nodes]
    assert heads[:4] == [ops.Conv, ops.Slice, ops.AdaptivePool, ops.Conv], format_graph(graph)


def test_a_channel_shuffle_keeps_the_channels_last(random):
    def build(g, x):
        make = Layers(g, random, CHANNELS)
        return make.conv(make.shuffled(make.conv(x, inputs=3), 2))

    graph = optimised(build, floats(random, 1, 3, 4, 4))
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
    run = interpret(
        optimised(lambda g, x: Layers(g, random, CHANNELS).batch_norm(x), floats(random, 1, CHANNELS, 2, 2))
    )
    with pytest.raises(ShapeError, match="must have size 6"):
        run([floats(random, 1, 1, 2, 2)])


@pytest.mark.parametrize("filters", [1, 5, 40])
def test_a_pointwise_convolution_with_computed_filters_runs_natively(random, filters):
    pointwise = ops.Conv(ops.Window((1, 1), (1, 1), (1, 1), (0, 0), (0, 0)))
    runs = [[floats(random, batch, CHANNELS, 5, 9), floats(random, filters, CHANNELS, 1, 1)] for batch in (1, 2)]
    check_native(lambda g, x, weights: g.relu(g.apply(pointwise, x, weights)), *runs, numpy_ops=ops.View)
