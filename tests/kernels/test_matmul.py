import pytest
from graphs import check_native, floats, seeds

from oarlock import ops


@pytest.mark.parametrize("seed", seeds(4))
def test_constant_weights(random, seed):
    depth, columns = random.choice([1, 9, 64, 700]), random.choice([1, 17, 96, 131])
    weights, bias = floats(random, depth, columns), floats(random, columns)
    check_native(
        lambda g, x: g.add(g.apply(ops.MatMul(), x, g.constant(weights)), g.constant(bias)),
        *([floats(random, *random.integers(0, 14, 2), depth)] for _ in range(6)),
    )


@pytest.mark.parametrize(
    ("left", "right"), [((), ()), ((2, 3), (2, 3)), ((2, 1), (1, 3)), ((3,), ()), ((), (2, 2)), ((2, 1, 2), (3, 1))]
)
def test_two_operands_whose_batches_broadcast(random, left, right):
    sizes = [(1, 1, 1), (3, 0, 2), *random.integers(1, 150, (3, 3))]
    runs = [[floats(random, *left, rows, depth), floats(random, *right, depth, n)] for rows, depth, n in sizes]
    check_native(lambda g, a, b: g.relu(g.apply(ops.MatMul(), a, b)), *runs)


def test_vector_times_matrices(random):
    check_native(lambda g, a, b: g.apply(ops.MatMul(), a, b), [floats(random, 5), floats(random, 3, 5, 7)])


@pytest.mark.parametrize("constant", [False, True])
def test_matrices_times_a_vector(random, constant):
    x, vector = floats(random, 2, 30, 8), floats(random, 8)
    check_native(lambda g, x, y: g.apply(ops.MatMul(), x, g.constant(vector) if constant else y), [x, vector])
