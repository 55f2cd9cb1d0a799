import numpy as np
import pytest
from graphs import build_graph, check_native, floats, natively, seeds

from oarlock import ops
from oarlock.ir import ShapeError


def applying(op, length, *numbers):
    """The operator on a tensor, integer vectors of this length, and constants."""
    return lambda g, x, *vectors: g.apply(
        op, x, *(g.reshape(vector, [length]) for vector in vectors), *(g.constant(n, "f4") for n in numbers)
    )


def shape(random, rank, least=1):
    sizes = random.integers(least, 5, rank)
    sizes[random.integers(rank, size=2)] = random.integers(least, 90, 2)
    return sizes


@pytest.mark.parametrize("seed", seeds(12))
def test_transpose(random, seed):
    rank = random.integers(2, 7)
    order = random.permutation(rank).tolist()
    check_native(lambda g, x: g.transpose(x, order), *([floats(random, *shape(random, rank))] for _ in range(4)))


def test_planes_of_bytes_are_interleaved(random):
    runs = [
        [random.integers(-128, 128, shape, np.int8)]
        for shape in [(2, 3, 7, 9), (1, 3, 1, 3), (1, 4, 5, 8), (1, 3, 70, 61)]
    ]
    check_native(lambda g, x: g.transpose(x, (0, 2, 3, 1)), *runs)


@pytest.mark.parametrize("seed", seeds(8))
def test_slice(random, seed):
    axes, steps = tuple(random.permutation(3)[:2].tolist()), tuple(random.choice([1, 1, 2, -1, -3], 2).tolist())
    runs = [[floats(random, *shape(random, 3)), *random.integers(-40, 40, (2, 2))] for _ in range(12)]
    check_native(applying(ops.Slice(axes, steps), 2), *runs, numpy_ops=ops.View)


def test_crop(random):
    runs = [[floats(random, 4, 9, 40), random.integers(0, 4, 2), np.array([-1, size])] for size in (0, 1, 33)]
    check_native(applying(ops.Crop((1, 2)), 2), *runs, numpy_ops=ops.View)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_concat(random, axis):
    def parts():
        sizes = shape(random, 3)
        return [floats(random, *np.where(np.arange(3) == axis % 3, size, sizes)) for size in random.integers(0, 20, 3)]

    check_native(lambda g, *parts: g.apply(ops.Concat(axis), *parts), *(parts() for _ in range(5)))


def test_expand(random):
    runs = [[floats(random, *own), np.array([3, 5, 37])] for own in [(1, 1), (5, 1), (1, 37), (5, 37)]]
    check_native(applying(ops.Expand(), 3), *runs, numpy_ops=ops.View)


@pytest.mark.parametrize("length", [1, 3, 4])
def test_tile(random, length):
    runs = [[floats(random, *shape(random, 3, least=0)), random.integers(1, 4, length)] for _ in range(8)]
    check_native(applying(ops.Tile(), length), *runs, numpy_ops=ops.View)


def test_pad(random):
    runs = [[floats(random, *shape(random, 3, least=0)), *random.integers(0, 4, (2, 3))] for _ in range(12)]
    check_native(applying(ops.Pad(), 3, 2.5), *runs, numpy_ops=ops.View)


@pytest.mark.parametrize("seed", seeds(6))
def test_patches(random, seed):
    sizes, strides = (tuple(random.integers(1, 4, 2).tolist()) for _ in range(2))
    window = ops.Window(sizes, strides, (1, 1), *(tuple(random.integers(0, 3, 2).tolist()) for _ in range(2)))

    def build(g, x):
        grid, offsets = g.apply_all(ops.PatchGrid(window), g.shape(x))
        return g.apply(ops.Patches(window), x, grid), grid, offsets

    check_native(build, *([floats(random, n, 3, *random.integers(3, 25, 2))] for n in (1, 2, 3, 0)))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_gather(random, axis, dtype):
    tensors = [floats(random, *shape(random, 3)) for _ in range(4)]
    runs = [[x, random.integers(-x.shape[axis], x.shape[axis], random.integers(0, 5, 2), dtype)] for x in tensors]
    check_native(lambda g, x, indices: g.apply(ops.Gather(axis), x, indices), *runs)


@pytest.mark.parametrize(("index", "from_end"), [(3, True), (-4, True), (-1, False), (2**62, True), (-(2**63), True)])
def test_gather_reports_an_index_outside_the_axis(random, index, from_end):
    x = floats(random, 3, 20)
    graph = build_graph(lambda g, *operands: g.relu(g.apply(ops.Gather(0, from_end), *operands)), [x, np.array([0])])
    run = natively(graph, threads=2)
    with pytest.raises(ShapeError, match=f"the index {index} is outside"):
        run([x, np.array([0, index])])
    np.testing.assert_array_equal(run([x, np.array([0, 2])])[0], np.maximum(x[[0, 2]], 0))
