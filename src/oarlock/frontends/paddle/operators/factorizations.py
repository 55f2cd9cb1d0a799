"""Factorisations of matrices, and what is solved with them."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.complex_tensors import conjugate
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.operators.reductions import with_least_rank
from oarlock.ir import INT32, INT64, Value
from oarlock.ops import Emitter
from oarlock.ops.compositions.axes import diagonals, swap_last_axes


def _wide(g: Emitter, x: Value) -> Value:
    """At double precision, a product with an inverse is as good as elimination is at single."""
    if x.type.dtype.kind not in "fc":
        raise ModelError(f"it takes floats, not {x.type.dtype}")
    return g.cast(x, np.promote_types(x.type.dtype, np.float64))


def _product(g: Emitter, x: Value, y: Value) -> Value:
    return g.apply(ops.MatMul(), x, y)


def _adjoint(g: Emitter, x: Value) -> Value:
    return swap_last_axes(g, conjugate(g, x))


def _inverse(g: Emitter, x: Value) -> Value:
    return g.apply(ops.Inverse(), _wide(g, x))


def _offsets(g: Emitter, x: Value) -> Value:
    return diagonals(g, g.size(x, x.type.axis(-2)), g.size(x, -1))


def _triangle(g: Emitter, x: Value, upper: bool, unit: bool = False) -> Value:
    offsets = _offsets(g, x)
    triangle = g.where(g.less(offsets, 0) if upper else g.less(0, offsets), 0, x)
    return g.where(g.equal(offsets, 0), 1, triangle) if unit else triangle


def _output_solution(g: Emitter, op: Operator, inverse: Value, sides: Value) -> None:
    op.output(g.cast(_product(g, inverse, _wide(g, sides)), sides.type.dtype))


@imports("solve")
def solve(g: Emitter, op: Operator) -> None:
    """Y is a batch of vectors if its shape is that of X without the last axis."""
    x, y = op.input(), op.input("Y")
    inverse = _inverse(g, x)
    if y.type.rank == 1 or y.type.rank != x.type.rank - 1:
        _output_solution(g, op, inverse, y)
        return
    leading, declared = g.sizes(x, 0, -1), op.declared_shape("Y")
    if declared and declared == op.declared_shape("X")[:-1]:
        columns = g.unsqueeze(g.expect(y, leading, "Y"), -1)
        op.output(g.cast(g.take(_product(g, inverse, _wide(g, columns)), 0, -1), y.type.dtype))
        return
    are_vectors = g.reduce("all", g.equal(g.shape(y), leading), 0)
    sides = g.reshape(y, g.where(are_vectors, g.integers([g.shape(y), 1]), g.integers([1, g.shape(y)])))
    solution = g.cast(_product(g, inverse, _wide(g, sides)), y.type.dtype)
    op.output(
        g.reshape(solution, g.slice(g.shape(solution), 0, 0, g.subtract(x.type.rank, g.cast(are_vectors, INT64))))
    )


@imports("triangular_solve")
def triangular_solve(g: Emitter, op: Operator) -> None:
    inverse = _inverse(g, _triangle(g, op.input(), op.attribute("upper", True), op.attribute("unitriangular", False)))
    _output_solution(g, op, swap_last_axes(g, inverse) if op.attribute("transpose", False) else inverse, op.input("Y"))


@imports("cholesky")
def cholesky(g: Emitter, op: Operator) -> None:
    if op.attribute("upper", False):
        op.output(_adjoint(g, g.apply(ops.Cholesky(), _adjoint(g, op.input()))))
    else:
        op.output(g.apply(ops.Cholesky(), op.input()))


@imports("cholesky_solve")
def cholesky_solve(g: Emitter, op: Operator) -> None:
    upper = op.attribute("upper", False)
    factor = _triangle(g, op.input("Y"), upper)
    inverse = _inverse(g, _adjoint(g, factor) if upper else factor)
    _output_solution(g, op, _product(g, _adjoint(g, inverse), inverse), op.input())


@imports("determinant")
def determinant(g: Emitter, op: Operator) -> None:
    x = op.input("Input")
    sign, logarithm = g.apply_all(ops.LogDeterminant(), _wide(g, x))
    op.output(with_least_rank(g, op, g.cast(g.multiply(sign, g.elementwise("exp", logarithm)), x.type.dtype)))


@imports("slogdeterminant")
def slogdeterminant(g: Emitter, op: Operator) -> None:
    results = g.apply_all(ops.LogDeterminant(), op.input("Input"))
    op.output(g.concat(0, *(g.unsqueeze(with_least_rank(g, op, result), 0) for result in results)))


def _output_all(g: Emitter, op: Operator, core: ops.MatrixOp, *slots: str) -> None:
    for result, slot in zip(g.apply_all(core, op.input()), slots, strict=True):
        op.output(result, slot)


@imports("slogdet_v2")
def slogdet_v2(g: Emitter, op: Operator) -> None:
    _output_all(g, op, ops.LogDeterminant(), "Sign", "LogDet")


@imports("eig")
def eig(g: Emitter, op: Operator) -> None:
    _output_all(g, op, ops.Eigen(), "Eigenvalues", "Eigenvectors")


@imports("eigvals")
def eigvals(g: Emitter, op: Operator) -> None:
    """Paddle hands LAPACK the transpose, which gives the values in another order."""
    op.output(g.apply_all(ops.Eigen(), swap_last_axes(g, op.input()))[0])


@imports("eigh", "eigvalsh")
def eigh(g: Emitter, op: Operator) -> None:
    upper = op.choice("UPLO", "L", {"L": False, "U": True, "UPLO": True})  # Paddle 3.0's `pinv` passes the name.
    _output_all(g, op, ops.HermitianEigen(upper), "Eigenvalues", "Eigenvectors")


@imports("svd", "svdvals")
def svd(g: Emitter, op: Operator) -> None:
    _output_all(g, op, ops.Svd(op.attribute("full_matrices", False)), "U", "S", "VH")


@imports("qr")
def qr(g: Emitter, op: Operator) -> None:
    _output_all(g, op, ops.Qr(op.choice("mode", "reduced", {"reduced": False, "r": False, "complete": True})), "Q", "R")


@imports("lu")
def lu(g: Emitter, op: Operator) -> None:
    if not op.attribute("pivots", True):
        raise UnsupportedError("it has no pivoting, which Paddle runs only on a GPU")
    factors, pivots, infos = g.apply_all(ops.Lu(), op.input())
    op.output(factors)
    op.output(pivots, "Pivots")
    op.output(with_least_rank(g, op, infos, releases.ZERO_RANK_INFOS), "Infos")


def _permutation(g: Emitter, factors: Value, pivots: Value) -> Value:
    rows = g.size(factors, factors.type.axis(-2))
    order = g.apply(ops.RowOrder(), pivots, rows)
    return g.cast(g.equal(g.unsqueeze(order, -2), g.unsqueeze(g.arange(rows), 1)), factors.type.dtype)


@imports("lu_unpack")
def lu_unpack(g: Emitter, op: Operator) -> None:
    x, pivots = op.input(), op.input("Pivots")
    if op.attribute("unpack_pivots", True):
        op.output(_permutation(g, x, pivots), "Pmat")
    if op.attribute("unpack_ludata", True):
        last = x.type.axis(-1)
        op.output(g.slice(_triangle(g, x, upper=False, unit=True), last, 0, g.size(x, last - 1)), "L")
        op.output(g.slice(_triangle(g, x, upper=True), last - 1, 0, g.size(x, last)), "U")


@imports("lu_solve")
def lu_solve(g: Emitter, op: Operator) -> None:
    factors = _wide(g, op.input("Lu"))
    lower, upper = _inverse(g, _triangle(g, factors, upper=False, unit=True)), _inverse(g, _triangle(g, factors, True))
    inverse = _product(g, _product(g, upper, lower), swap_last_axes(g, _permutation(g, factors, op.input("Pivots"))))
    turn = op.choice("trans", "N", {"N": None, "T": swap_last_axes, "C": _adjoint})
    _output_solution(g, op, turn(g, inverse) if turn else inverse, op.input())


@imports("matrix_power")
def matrix_power(g: Emitter, op: Operator) -> None:
    x, exponent = op.input(), op.attribute("n", 1)
    x = g.expect(x, [g.sizes(x, 0, x.type.axis(-2)), g.size(x, -1), g.size(x, -1)], "X")
    if exponent == 0:
        op.output(g.expand(g.cast(g.equal(_offsets(g, x), 0), x.type.dtype), g.shape(x)))
        return
    result = base = x if exponent > 0 else g.apply(ops.Inverse(), x)
    for digit in f"{abs(exponent):b}"[1:]:
        result = _product(g, result, result)
        result = _product(g, result, base) if digit == "1" else result
    op.output(result)


def _largest(g: Emitter, values: Value) -> Value:
    """Of each vector of singular values, and 0 if there are none."""
    return g.reduce("max", g.concat(-1, values, g.multiply(g.reduce("sum", values, -1, True), 0)), -1, True)


def _rounding_level(g: Emitter, x: Value, values: Value) -> Value:
    """The share of the largest singular value below which one counts as 0 by default."""
    longer = g.cast(g.maximum(g.size(x, x.type.axis(-2)), g.size(x, -1)), values.type.dtype)
    return g.multiply(longer, float(np.finfo(x.type.dtype).eps))


@imports("matrix_rank")
def matrix_rank(g: Emitter, op: Operator) -> None:
    x = op.input()
    if op.attribute("hermitian", False):
        values = g.elementwise("abs", g.apply_all(ops.HermitianEigen(), x)[0])
    else:
        values = g.apply_all(ops.Svd(), x)[1]
    absolute, relative = (
        given and g.unsqueeze(g.cast(given, values.type.dtype), -1) for given in map(op.optional, ("TolTensor", "Rtol"))
    )
    limit, level = absolute or g.number(op.attribute("tol", 0.0), values.type.dtype), _rounding_level(g, x, values)
    op.ignore("tol")
    if op.attribute("use_default_tol", True):
        limit = g.multiply(_largest(g, values), level)
    elif op.attribute("has_rtol", False):
        share = relative or g.where(g.equal(limit, 0), level, 0)
        limit = g.maximum(limit, g.multiply(_largest(g, values), share))
    counts = g.cast(g.less(limit, values), INT64 if op.since(releases.WIDE_RANKS) else INT32)
    op.output(with_least_rank(g, op, g.reduce("sum", counts, -1)))


@imports("lstsq")
def lstsq(g: Emitter, op: Operator) -> None:
    """Every driver gives the least solution, by the singular values. `gels` takes the rank to be full."""
    x, y = op.input(), op.input("Y")
    driver = op.choice("driver", "gels", {name: name for name in ("gels", "gelsy", "gelsd", "gelss")})
    left, values, right = g.apply_all(ops.Svd(), _wide(g, x))
    share = op.attribute("rcond", 0.0)
    share = 0 if driver == "gels" else float(np.finfo(x.type.dtype).eps) if share < 0 else share
    counts = g.less(g.multiply(_largest(g, values), share), values)
    factors = g.unsqueeze(g.where(counts, g.divide(1, values), 0), -1)
    solution = _product(g, _adjoint(g, right), g.multiply(_product(g, _adjoint(g, left), _wide(g, y)), factors))
    op.output(g.cast(solution, x.type.dtype), "Solution")
    op.output(g.reduce("sum", g.cast(counts, INT32), -1), "Rank")
    op.output(g.cast(values, x.type.dtype), "SingularValues")
    misses = g.subtract(_product(g, _wide(g, x), solution), _wide(g, y))
    residuals = g.cast(g.reduce("sum", g.multiply(misses, misses), -2), x.type.dtype)
    has_residuals = g.less(g.size(x, -1), g.size(x, x.type.axis(-2)))
    if op.since(releases.FULL_RANK_RESIDUALS):
        has_residuals = g.logical_and(has_residuals, g.apply(ops.Reduce("all"), counts))
        has_residuals = g.constant(False) if driver == "gelsy" else has_residuals
    op.output(_or_empty(g, has_residuals, residuals), "Residuals")


def _or_empty(g: Emitter, holds: Value, x: Value) -> Value:
    """`x` if a condition holds, and otherwise an empty vector."""
    kept = g.cast(holds, INT64)
    items = g.slice(g.apply(ops.Flatten(0), x), 0, 0, g.multiply(kept, ops.TO_THE_END))
    if x.type.rank == 1:
        return items
    return g.reshape(items, g.slice(g.multiply(g.shape(x), kept), 0, 0, g.affine(kept, x.type.rank - 1, 1)))
