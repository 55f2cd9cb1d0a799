import numpy as np
import pytest
from graphs import build_graph, check_native, compile_for_tests, floats, machines, natively, seeds
from recordings import assert_same

from oarlock import ops
from oarlock.compiler import optimize
from oarlock.ir import BOOL, FLOAT32
from oarlock.limits import Limits, under
from oarlock.runtime.host import link

SIZES = [(1, 1), (0, 3), (3, 0), (5, 7), (33, 97), (17, 200), (70, 13)]
"""Of the queries and of the keys."""


def attend(g, queries, keys, values, mask=lambda scores: scores):
    *outer, rows, columns = range(keys.type.rank)
    scores = g.apply(ops.MatMul(), queries, g.transpose(keys, [*outer, columns, rows]))
    return g.apply(ops.MatMul(), g.apply(ops.Softmax(-1), mask(scores)), values)


def kinds(build, inputs):
    return [type(getattr(node.op, "head", None) or node.op) for node in optimize(build_graph(build, inputs)).nodes]


def check_fused(build, *runs, without=()):
    found = kinds(build, runs[0])
    assert ops.Attention in found
    assert {ops.Softmax, ops.MatMul, *without}.isdisjoint(found)
    check_native(build, *runs)


def operands(random, queries, keys, depth=8, width=8, batch=(2, 3)):
    return [floats(random, *batch, *shape) for shape in ((queries, depth), (keys, depth), (keys, width))]


@pytest.mark.parametrize("seed", seeds(1))
def test_open_sizes(random, seed):
    runs = [operands(random, *sizes, *random.integers(1, 40, 2)) for sizes in SIZES]
    runs += [operands(random, 4, 5, *sizes) for sizes in ((0, 3), (3, 0), (1, 1))]
    check_fused(attend, *runs, operands(random, 90, 60, 300, 410, (1, 1)), operands(random, 2, 2, batch=(0, 2)))


def test_batches_broadcast(random):
    shapes = [((2, 1, 9, 8), (3, 11, 8), (11, 5)), ((1, 3, 9, 8), (1, 11, 8), (11, 5))]
    check_fused(attend, *([floats(random, *shape) for shape in run] for run in shapes))


@pytest.mark.parametrize("size", [3, 15, 32])
@pytest.mark.parametrize("split", ["slice", "gather", "section"])
def test_heads_of_one_projection_are_read_in_place(random, split, size):
    def build(g, x):
        if split == "section":
            x = g.transpose(g.apply(ops.Reshape(), x, g.integers([0, 0, 2, 3 * size])), [0, 2, 1, 3])
            q, k, v = (g.apply(ops.Section((3,)), x, g.integers([-1] * 3), g.integers([n])) for n in range(3))
        else:
            x = g.transpose(g.apply(ops.Reshape(), x, g.integers([0, 0, 3, 2, size])), [2, 0, 3, 1, 4])
            q, k, v = (
                g.take(x, n) if split == "gather" else g.apply(ops.Squeeze((0,)), g.slice(x, 0, n, n + 1))
                for n in range(3)
            )
        return g.transpose(attend(g, g.multiply(q, 0.7), g.multiply(k, -2), g.multiply(v, 3)), [0, 2, 1, 3])

    runs = [[floats(random, batch, tokens, 6 * size)] for batch, tokens in ((1, 1), (2, 21), (1, 130))]
    check_fused(build, *runs, without=(ops.Transpose, ops.Slice, ops.Section, ops.Gather, ops.Fused))


def test_keys_that_come_transposed_and_a_factor_after_the_softmax(random):
    def build(g, q, k, v):
        shares = g.apply(ops.Softmax(3), g.divide(g.apply(ops.MatMul(), q, k), 3))
        return g.apply(ops.MatMul(), g.multiply(g.dropout(shares, 0.1), 0.9), v)

    q, k, v = operands(random, 20, 30)
    check_fused(build, [q, k.swapaxes(2, 3).copy(), v])


def test_masks_broadcast_in_every_way(random):
    def build(g, q, k, v, added, kept):
        return attend(g, q, k, v, lambda scores: g.where(kept, g.add(added, g.multiply(scores, 0.5)), -1e9))

    runs = [
        [*operands(random, rows, keys), 3 * floats(random, *first), floats(random, *second) > -0.5]
        for rows, keys in SIZES
        for first, second in (((2, 1, 1, keys), (rows, keys)), ((1, 3, rows, keys), (rows, 1)), ((1,) * 4, (1, keys)))
    ]
    check_fused(build, *runs)


def test_a_mask_may_be_larger_than_the_scores(random):
    inputs = [*(floats(random, 1, 1, n, 8) for n in (1, 1, 20)), floats(random, 2, 3, 19, 20)]
    check_fused(lambda g, q, k, v, mask: attend(g, q, k, v, lambda scores: g.add(scores, mask)), inputs)


def test_masks_that_are_expanded_to_the_shape_of_the_scores_stay_small(random):
    def build(g, q, k, v, kept):
        def mask(scores):
            zeros = g.expand(g.number(0, FLOAT32), g.shape(scores))
            holds = g.cast(g.add(g.cast(g.unsqueeze(kept, 1, 1), FLOAT32), zeros), BOOL)
            positions = g.cast(g.arange(g.size(scores, 3)), FLOAT32)
            return g.subtract(g.where(holds, g.add(scores, zeros), g.add(zeros, -1e4)), g.multiply(positions, 0.01))

        return attend(g, q, k, v, mask)

    runs = [[*operands(random, *sizes), floats(random, 2, sizes[1]) > -0.9] for sizes in SIZES[3:]]
    check_fused(build, *runs, without=[ops.Expand])


@pytest.mark.parametrize("fill", [-np.inf, np.finfo(np.float32).min, -1e9, np.inf, np.nan])
def test_rows_and_blocks_that_are_wholly_masked(random, fill):
    mask = np.zeros((6, 250), np.float32)
    mask[0], mask[1, :200], mask[2, 50:], mask[3, 249], mask[4, :249] = [fill] * 5
    inputs = [*operands(random, 6, 250), mask]
    check_fused(lambda g, q, k, v, mask: attend(g, q, k, v, lambda scores: g.add(scores, mask)), inputs)


def test_scores_that_keep_growing(random):
    q, k, v = operands(random, 9, 300, 1)
    check_fused(attend, [q * 4, np.sort(k * 50, axis=2), v])


def test_threads_change_no_bit(random):
    inputs = operands(random, 150, 110, batch=(1, 1))
    program = compile_for_tests(build_graph(attend, inputs))
    first, *others = (link(program, machine)(inputs)[0] for machine in machines())
    for other in others:
        np.testing.assert_array_equal(other, first)


def test_memory_does_not_grow_with_the_square_of_the_length(random):
    q, k, v = inputs = operands(random, 3000, 3000, batch=(1, 1))
    with under(Limits(run_bytes=4 * 2**20)):
        (got,) = natively(build_graph(attend, inputs))(inputs)
    assert_same(got[..., :5, :], ops.Softmax(-1).evaluate(q[..., :5, :] @ k.swapaxes(2, 3)) @ v)


def test_shares_that_something_else_reads_are_computed(random):
    def build(g, q, k, v):
        shares = g.apply(ops.Softmax(-1), g.apply(ops.MatMul(), q, k))
        return g.apply(ops.MatMul(), shares, v), shares

    inputs = operands(random, 8, 8)
    assert ops.Attention not in kinds(build, inputs)
    check_native(build, inputs)


def in_windows(g, q, k, v, bias, mask):
    """As Swin does it."""

    def masked(scores):
        scores = g.add(scores, g.unsqueeze(bias, 0))
        windows = g.reshape(scores, [-1, g.sizes(mask, 0, 1), g.sizes(scores, 1)])
        return g.reshape(g.add(windows, g.unsqueeze(mask, 0, 2)), g.shape(scores))

    return attend(g, q, k, v, masked)


def test_scores_that_are_reshaped_around_a_mask(random):
    def inputs(tokens, batch=(4, 3)):
        return [*operands(random, tokens, 9, batch=batch), floats(random, 3, tokens, 9), floats(random, 2, tokens, 9)]

    shared_keys = inputs(5)
    shared_keys[1] = shared_keys[1][:1]
    check_native(in_windows, inputs(1), inputs(21), inputs(2, (0, 3)), shared_keys)


def test_reshaped_scores_of_fixed_sizes_need_no_branch(random):
    inputs = [*operands(random, 5, 9, batch=(4, 3)), floats(random, 3, 5, 9), floats(random, 2, 5, 9)]

    def build(g, *values):
        return in_windows(g, *(g.reshape(value, x.shape) for value, x in zip(values, inputs, strict=True)))

    check_fused(build, inputs, without=[ops.If])


def test_reshaped_scores_take_no_memory(random):
    inputs = [*operands(random, 1000, 1000, batch=(2, 1)), floats(random, 1, 1, 1000), floats(random, 2, 1, 1000)]
    with under(Limits(run_bytes=4 * 2**20)):
        natively(build_graph(in_windows, inputs))(inputs)


@pytest.mark.parametrize("columns", [12, 4])
def test_a_softmax_over_reshaped_rows_or_parts_of_them(random, columns):
    def build(g, q, k, v):
        scores = g.apply(ops.MatMul(), q, k)
        shares = g.apply(ops.Softmax(1), g.reshape(scores, [-1, columns]))
        return g.apply(ops.MatMul(), g.reshape(shares, g.shape(scores)), v)

    check_native(build, operands(random, 12, 12, 12))
