"""Lets operators' functions build on complex tensors as on real ones.

Each core operator that meets one is spelled out on the real and the imaginary part. So a model that is real at both
ends, such as a spectrogram, has nothing complex left in its graph: it runs in the usual kernels, and converts.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from oarlock import ops
from oarlock.errors import UnsupportedError
from oarlock.ir import BOOL, Op, RegionOp, Value
from oarlock.ops import Emitter
from oarlock.ops.arrays import ArrayOp
from oarlock.ops.complex_numbers import real_dtype

Parts = tuple[Value, Value]

_TAKE_COMPLEX = frozenset(
    """abs acos acosh addmm allclose angle as_real asin asinh assign atan atanh bmm broadcast_tensors cast
    cholesky cholesky_solve concat conditional_block conditional_block_infer conj cos cosh cross cumprod cumsum
    determinant diag_embed diag_v2 diagonal dot eig eigh eigvals eigvalsh einsum elementwise_add elementwise_div
    elementwise_mul elementwise_pow elementwise_sub equal equal_all exp expand_as_v2 expand_v2 expm1 fft_c2c fft_c2r
    fill_any_like fill_constant fill_zeros_like flatten_contiguous_range flip frame frobenius_norm gather gather_nd
    gaussian_inplace if imag index_add index_put index_sample index_select inverse is_empty isclose isfinite_v2 isinf_v2
    isnan_v2 kron lod_array_length log log10 log1p log2 logical_and logical_not logical_or logical_xor lu lu_solve
    lu_unpack masked_fill masked_select matmul_v2 matrix_power matrix_rank mean meshgrid multi_dot mv not_equal
    overlap_add p_norm pad pad3d pow print qr read_from_array real reciprocal reduce_all reduce_any reduce_mean
    reduce_prod reduce_sum repeat_interleave reshape2 roll round rsqrt scale scatter scatter_nd_add select_input
    select_output set_value shape shape64 share_data sigmoid sign silu sin sinh size slice slogdet_v2 slogdeterminant
    softsign solve split sqrt square squeeze2 stack strided_slice sum svd svdvals take_along_axis tan tanh
    tensor_array_to_tensor tile trace transpose2 triangular_solve tril_triu unbind unsqueeze2 unstack where where_index
    while write_to_array""".split()  # noqa: SIM905
)
"""The operators whose functions hold for complex numbers too. Others may assume that a square is never negative."""

_MOVEMENTS = (ops.View, ops.Expand, ops.Slice, ops.SetSlice, ops.Transpose, ops.Concat, ops.Tile, ops.Repeat, ops.Pad)
_WHOLE = ops.MatrixOp | ops.ComplexParts | ops.Check | RegionOp | ArrayOp
_LEFT_TO_NUMPY = frozenset(
    "sqrt expm1 log log1p log2 log10 sigmoid sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh".split()  # noqa: SIM905
)


def is_complex(x: Value) -> bool:
    return x.type.dtype.kind == "c"


def refuse_complex(type: str, x: Value) -> None:
    if is_complex(x) and type not in _TAKE_COMPLEX:
        raise UnsupportedError("Oarlock has it only for real numbers, and an input is complex")


def parts(g: Emitter, x: Value) -> Parts:
    """The real and the imaginary part of any tensor."""
    if not is_complex(x):
        return x, g.expand(g.number(0, x.type.dtype), g.shape(x))
    if (contents := x.constant) is not None:
        return g.constant(contents.real.copy()), g.constant(contents.imag.copy())
    joined = x.producer if x.producer and isinstance(x.producer.op, ops.Complex) else None
    real, imaginary = joined.inputs if joined else g.apply_all(ops.ComplexParts(), x)
    return real, imaginary


def join(g: Emitter, real: Value, imaginary: Value) -> Value:
    return g.apply(ops.Complex(), real, imaginary)


def conjugate(g: Emitter, x: Value) -> Value:
    if not is_complex(x):
        return x
    real, imaginary = parts(g, x)
    return join(g, real, g.elementwise("negative", imaginary))


class ComplexEmitter(Emitter):
    def apply_all(self, op: Op, *inputs: Value) -> tuple[Value, ...]:
        for x in inputs:
            if x.type.dtype.kind == "c":
                return (result,) if (result := _on_parts(self, op, inputs)) else super().apply_all(op, *inputs)
        if isinstance(op, ops.Cast) and op.dtype.kind == "c":
            return (_cast(self, op, *inputs),)
        return super().apply_all(op, *inputs)


def _on_parts(g: Emitter, op: Op, inputs: tuple[Value, ...]) -> Value | None:
    """None for an operator that takes complex tensors as they are."""
    x = inputs[0]
    if isinstance(op, _WHOLE) or (isinstance(op, ops.Elementwise) and op.function in _LEFT_TO_NUMPY):
        return None
    match op.op if isinstance(op, ops.AlongAxes) else op:
        case ops.ShapeOf():
            return g.shape(parts(g, x)[0]) if x.producer and isinstance(x.producer.op, ops.Complex) else None
        case ops.Cast() as cast:
            return _cast(g, cast, x)
        case ops.Elementwise() as elementwise:
            return _elementwise(g, elementwise, *inputs)
        case ops.MatMul():
            return _product(g, op, *inputs)
        case ops.NonZero():
            return g.apply(op, g.cast(x, BOOL))
        case ops.Reduce(kind="prod") | ops.Scan(kind="prod"):
            return None
        case ops.Reduce(kind="sum" | "mean") | ops.Scan(kind="sum") | ops.ScatterAt(combination="replace" | "add"):
            return _each_part(g, op, inputs)
    if isinstance(op, (*_MOVEMENTS, ops.Gather, ops.GatherAt)):
        return _each_part(g, op, inputs)
    raise UnsupportedError("Oarlock has it only for real numbers, and an input is complex")


def _each_part(g: Emitter, op: Op, inputs: tuple[Value, ...]) -> Value:
    """Integers and bools are sizes, positions and masks, which serve both parts."""
    pairs = [parts(g, x) if x.type.dtype.kind in "fc" else (x, x) for x in inputs]
    return join(g, *(g.apply(op, *side) for side in zip(*pairs, strict=True)))


def _cast(g: Emitter, op: ops.Cast, x: Value) -> Value:
    if op.dtype == BOOL:
        return g.elementwise("logical_or", *(g.cast(part, BOOL) for part in parts(g, x)))
    real, imaginary = (g.cast(part, real_dtype(op.dtype)) for part in parts(g, x))
    return join(g, real, imaginary) if op.dtype.kind == "c" else real


def _product(g: Emitter, op: Op, x: Value, y: Value) -> Value:
    if not is_complex(x):
        return join(g, *(g.apply(op, x, part) for part in parts(g, y)))
    if not is_complex(y):
        return join(g, *(g.apply(op, part, y) for part in parts(g, x)))
    (a, b), (c, d) = parts(g, x), parts(g, y)
    return join(g, g.subtract(g.apply(op, a, c), g.apply(op, b, d)), g.add(g.apply(op, a, d), g.apply(op, b, c)))


def _scaled(g: Emitter, x: Value) -> tuple[Value, Value, Value]:
    """The parts over a common factor, and that factor, so that their squares neither overflow nor vanish."""
    real, imaginary = parts(g, x)
    limits = np.finfo(real.type.dtype)
    larger = g.maximum(g.elementwise("abs", real), g.elementwise("abs", imaginary))
    factor = g.clip(larger, float(limits.tiny), float(limits.max))
    return g.divide(real, factor), g.divide(imaginary, factor), factor


def _squares(g: Emitter, real: Value, imaginary: Value) -> Value:
    return g.add(g.multiply(real, real), g.multiply(imaginary, imaginary))


def _size(g: Emitter, x: Value) -> Value:
    real, imaginary, factor = _scaled(g, x)
    return g.multiply(g.elementwise("sqrt", _squares(g, real, imaginary)), factor)


def _quotient(g: Emitter, x: Value, y: Value) -> Value:
    if not is_complex(y):
        return join(g, *(g.divide(part, y) for part in parts(g, x)))
    real, imaginary, factor = _scaled(g, y)
    turned = g.multiply(x, conjugate(g, join(g, real, imaginary)))
    return g.divide(g.divide(turned, _squares(g, real, imaginary)), factor)


def _exp(g: Emitter, x: Value) -> Value:
    real, imaginary = parts(g, x)
    return g.multiply(g.elementwise("exp", real), join(g, *(g.elementwise(wave, imaginary) for wave in ("cos", "sin"))))


def _power(g: Emitter, x: Value, y: Value) -> Value:
    real, imaginary = parts(g, x)
    logarithm = join(g, g.elementwise("log", g.elementwise("abs", x)), g.elementwise("atan2", imaginary, real))
    of_zero = g.elementwise("power", 0, parts(g, y)[0])
    return g.where(g.cast(x, BOOL), _exp(g, g.multiply(y, logarithm)), of_zero)


def _sign(g: Emitter, x: Value) -> Value:
    size = _size(g, x)
    return g.divide(x, g.where(g.equal(size, 0), 1, size))


_FORMULAS: dict[str, Callable[..., Value]] = {
    "abs": _size,
    "divide": _quotient,
    "exp": _exp,
    "power": _power,
    "sign": _sign,
}
_VERDICTS = dict.fromkeys(("equal", "is_finite"), "logical_and")
_VERDICTS |= dict.fromkeys(("not_equal", "is_nan", "is_infinite"), "logical_or")


def _elementwise(g: Emitter, op: ops.Elementwise, *inputs: Value) -> Value:
    if op.function in _FORMULAS:
        return _FORMULAS[op.function](g, *inputs)
    if op.function == "multiply":
        return _product(g, op, *inputs)
    if op.function in ("add", "subtract", "negative", "where", "round_half_even", "round_half_away"):
        return _each_part(g, op, inputs)
    if op.function in _VERDICTS:
        sides = zip(*(parts(g, x) for x in inputs), strict=True)
        return g.elementwise(_VERDICTS[op.function], *(g.apply(op, *side) for side in sides))
    if op.function.startswith("logical_"):
        return g.apply(op, *(g.cast(x, BOOL) for x in inputs))
    raise UnsupportedError(f"complex numbers have no function {op.function!r}")
