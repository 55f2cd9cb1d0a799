"""Activations, arithmetic, reductions, orderings and linear algebra."""

from functools import partial

import numpy as np
import paddle
from cases import Lod, Weight, floats, int32, ints, net, op

ALL = "paddle1 paddle2 paddle3"
NEW = "paddle2"
BOTH_OUTPUTS = "Out Indices"


def float32(*items):
    return np.array(items, np.float32)


def rows(x):
    return Lod(x, [[0, 1, len(x)]])


def paddle_einsum(equation, *operands):
    """Paddle 1.8 reads this table too, and has no `einsum` to look up."""
    return paddle.einsum(equation, *operands)


WIDE = float32(-100, -30, -3, -1.5, -1, -0.5, -0.3, 0, 0.3, 0.5, 1, 2.5, 30, 100)
UNIT = floats(3, 2, low=0.1, high=0.9)
SPECIAL = float32(np.nan, np.inf, -np.inf, 1)
SCALAR = np.array(0.7, np.float32)
CUBE = floats(3, 2, 4)
TIED = float32([1, 3, 3, 0], [2, 2, 1, 1])
SIGNED = {"X": int32(-7, 7, -7, 7, 0, 6), "Y": int32(2, -2, -2, 2, 3, 3)}
FRACTIONS = {"X": float32(-7.5, 7.5, -7.5, 7.5, 1e-9, 2), "Y": float32(2, -2, -2, 2, 2e-9, 2)}
TRUTHS = {"X": int32(0, 1, 0, 1) > 0, "Y": int32(0, 0, 1, 1) > 0}
NEARLY = {"Input": float32(1, np.nan, 1, 2), "Other": float32(1.000001, np.nan, 1.05, 3)}


def each(types, name, inputs, outputs="Out", on=NEW, **attributes):
    return [op(type, name, inputs, outputs, on=on, **attributes) for type in types.split()]


def prefixed(prefix, names):
    return " ".join(f"{prefix}_{name}" for name in names.split())


ACTIVATIONS = [
    *each("relu relu6 brelu leaky_relu elu selu celu thresholded_relu softshrink tanh_shrink stanh", "", {"X": WIDE}),
    *each("softsign softplus soft_relu logsigmoid mish hard_sigmoid hard_swish swish silu gelu", "", {"X": WIDE}),
    *each("sigmoid tanh erf softmax log_softmax", "", {"X": WIDE}),
    *each("softmax log_softmax", "scalar", {"X": SCALAR}),
    op("log_softmax", "inner axis", {"X": CUBE}, axis=1, on=NEW),
    op("hard_shrink", "at the threshold", {"X": WIDE}, on=ALL),
    op("leaky_relu", "steep", {"X": WIDE}, alpha=1.5),
    op("elu", "negative alpha", {"X": WIDE[2:-2]}, alpha=-0.5),
    op("celu", "negative alpha", {"X": WIDE[2:-2]}, alpha=-2.0, on=NEW),
    op("mish", "low threshold", {"X": WIDE[2:-2]}, threshold=1.0),
    op("softplus", "low threshold", {"X": WIDE[2:-2]}, beta=3.0, threshold=2.0, on=NEW),
    op("gelu", "approximate", {"X": WIDE[2:-2]}, approximate=True, on=NEW),
    op("rrelu", "", {"X": WIDE}, is_test=True, lower=0.1, upper=0.5, on=NEW),
    op("prelu", "all", {"X": CUBE, "Alpha": Weight(floats(1))}, mode="all", on=NEW),
    op("prelu", "last axis", {"X": CUBE, "Alpha": Weight(floats(4))}, mode="channel", data_format="NHWC", on=NEW),
    op("prelu", "element", {"X": CUBE, "Alpha": Weight(floats(1, 2, 4))}, mode="element", on=NEW),
    op("maxout", "", {"X": floats(1, 6, 2, 2)}, groups=2, on=NEW),
    op("maxout", "last axis", {"X": floats(1, 2, 2, 6)}, groups=3, axis=3, on=NEW),
]

UNARY = [
    *each("sin cos tan asin acos atan sinh cosh asinh atanh exp expm1 log log1p log2 log10", "", {"X": UNIT}),
    *each("sqrt rsqrt square reciprocal logit", "", {"X": rows(UNIT)}),
    op("acosh", "", {"X": UNIT + 1}, on=NEW),
    *each("sign floor ceil trunc", "", {"X": WIDE}),
    op("abs", "lod", {"X": rows(floats(3, 2))}),
    op("exp", "integers", {"X": int32(0, 1, 2)}),
    op("round", "halves", {"X": float32(-2.5, -0.5, 0.49999997, 0.5, 1.5)}, on="paddle2 paddle3"),
    *each("isnan_v2 isinf_v2 isfinite_v2 isnan isinf", "", {"X": SPECIAL}),
    op("isfinite", "", {"X": SPECIAL}, on="paddle1"),
    *(op("pow", str(factor), {"X": UNIT}, factor=factor, on=NEW) for factor in (0.0, 3.0, -2.0, 2.5)),
    op("pow", "tensor", {"X": UNIT, "FactorTensor": float32(1.5)}, on=NEW),
    op("clip", "tensor", {"X": WIDE, "Min": float32(-0.5)}, min=0.0, max=1.0, on=NEW),
    op("scale", "integers", {"X": int32(-3, 4)}, scale=2.5, bias=-1.5, bias_after_scale=False, on=NEW),
    op("scale", "tensor", {"X": UNIT, "ScaleTensor": float32(2.5)}, bias=1.5, on=NEW),
    op("increment", "", {"X": int32(3)}, step=2.5, on=NEW),
    op("dropout", "downgrade", {"X": UNIT}, is_test=True, dropout_prob=0.3, on=NEW),
    *each("dropout dropout_nd", "upscale", {"X": UNIT}, is_test=True, dropout_implementation="upscale_in_train"),
    op("cast", "to integers", {"X": WIDE}, in_dtype=5, out_dtype=3, on=NEW),
    op("cast", "to bool", {"X": WIDE}, in_dtype=5, out_dtype=0, on=NEW),
    *each("logical_not bitwise_not", "", {"X": int32(0, -3, 4)}),
]

BINARY = [
    *each(prefixed("elementwise", "add sub mul max min heaviside") + " minus grad_add", "", FRACTIONS),
    *each(prefixed("elementwise", "div floordiv mod"), "integers", SIGNED, on=ALL),
    op("elementwise_mod", "floats", FRACTIONS),
    op("elementwise_floordiv", "floats", FRACTIONS, on=NEW),
    op("elementwise_div", "by zero", {"X": int32(1), "Y": int32(0)}, refused=True, on=NEW),
    op("elementwise_pow", "integers", {"X": int32(3, 2, -2), "Y": int32(4, -1, 3)}, on=NEW),
    op("elementwise_mul", "bools", TRUTHS, on=NEW),
    *each("elementwise_fmax elementwise_fmin", "", {"X": SPECIAL, "Y": float32(2, 1, 0, np.nan)}),
    op("elementwise_sub", "axis", {"X": rows(CUBE), "Y": floats(2, 1)}, axis=1),
    op("elementwise_sub", "axis of y", {"X": floats(2), "Y": CUBE}, axis=1),
    op("elementwise_add", "misfit", {"X": CUBE, "Y": floats(3)}, refused=True, on=NEW),
    *each("less_than less_equal greater_than greater_equal not_equal", "", FRACTIONS),
    op("equal", "tiny gap", FRACTIONS, on=ALL),
    op("equal", "integers", SIGNED, on=NEW),
    *each(prefixed("logical", "and or xor"), "", TRUTHS),
    *each(prefixed("bitwise", "and or xor"), "", SIGNED),
    op("atan2", "integers", {"X1": SIGNED["X"], "X2": SIGNED["Y"]}, on=NEW),
    op("lerp", "", {"X": floats(3, 2), "Y": floats(2), "Weight": floats(3, 1)}, on=NEW),
    op("sum", "", {"X": [rows(UNIT), floats(3, 2), floats(3, 2, seed=1)]}, on=NEW),
    op("sum", "misfit", {"X": [UNIT, floats(1, 2)]}, refused=True, on=NEW),
    op("where", "", {"Condition": UNIT > 0.5, "X": ints(3, 2), "Y": ints(3, 2, seed=1)}, on=NEW),
    op("isclose", "", NEARLY, rtol="0.1", equal_nan=True, on=NEW),
    op("allclose", "", NEARLY),
    op("equal_all", "same", {"X": UNIT, "Y": UNIT}, on=NEW),
    op("equal_all", "other shape", {"X": UNIT, "Y": UNIT.reshape(2, 3)}, on=NEW),
]

REDUCTIONS = [
    *each(prefixed("reduce", "mean prod max min amax amin") + " frobenius_norm", "", {"X": CUBE}, dim=[-1, 0]),
    *each("reduce_all reduce_any", "", {"X": CUBE > 0}, dim=[1], keep_dim=True),
    op("reduce_sum", "lod", {"X": rows(CUBE)}, dim=[1]),
    op("reduce_sum", "lod of summed rows", {"X": rows(CUBE)}, dim=[-3], on="paddle1"),
    op("reduce_sum", "everything", {"X": int32(3, 4)}, reduce_all=True),
    op("reduce_sum", "no axes", {"X": CUBE > 0}, dim=[], on=NEW),
    op("reduce_sum", "no items", {"X": floats(0, 3)}, dim=[0], on="paddle3"),
    op("reduce_sum", "scalar", {"X": SCALAR}, dim=[-1], on=NEW),
    *each("reduce_sum reduce_max", "dtype", {"X": CUBE * 3}, on="paddle1 paddle2", dim=[1], in_dtype=5, out_dtype=3),
    op("reduce_mean", "integers", {"X": ints(2, 3)}, dim=[1], on=NEW),
    op("mean", "", {"X": CUBE}),
    op("logsumexp", "large", {"X": CUBE * 60}, axis=[0, -1], on=NEW),
    *each("cumsum logcumsumexp", "backwards", {"X": CUBE}, axis=-2, reverse=True, exclusive=True),
    op("cumsum", "flat", {"X": ints(2, 3)}, flatten=True, on=NEW),
    op("cumprod", "", {"X": CUBE}, dim=0, on=NEW),
    *(op("p_norm", str(order), {"X": TIED - 1}, porder=order, on=NEW) for order in (0.0, 1.0, 3.0, np.inf, -np.inf)),
    op("p_norm", "vector", {"X": WIDE}),
    op("p_norm", "as a vector", {"X": CUBE}, asvector=True, keepdim=True, on=NEW),
    *each("l1_norm squared_l2_norm", "", {"X": CUBE}),
    op("dist", "", {"X": CUBE, "Y": floats(4)}, p=3.0, on=NEW),
    op("norm", "", {"X": CUBE}, "Out Norm", axis=-2, epsilon=0.1, on=NEW),
    op("clip_by_norm", "", {"X": CUBE}, max_norm=0.5, on=NEW),
    op("cos_sim", "", {"X": rows(CUBE), "Y": floats(1, 2, 4)}, "Out XNorm YNorm", on="paddle1"),
    net(
        "fed axes",
        lambda x, axis: [paddle.sum(x, axis), paddle.argmax(x, axis), paddle.cumsum(x, axis)],
        [floats(3, 3, 3), np.array([1], np.int64)],
        [floats(3, 3, 3), np.array([-1], np.int64)],
        on=NEW,
    ),
]

ORDERINGS = [
    op("arg_max", "ties", {"X": TIED}, axis=1, keepdims=True, dtype=2, on=NEW),
    op("arg_min", "vector", {"X": WIDE}, axis=0),
    op("arg_min", "flat", {"X": TIED}, axis=0, flatten=True, keepdims=True, on=NEW),
    op("argsort", "falling", {"X": CUBE}, BOTH_OUTPUTS, axis=0, descending=True, on=NEW),
    op("argsort", "lod", {"X": rows(TIED)}, BOTH_OUTPUTS, on=NEW),
    op("argsort", "scalar", {"X": SCALAR}, BOTH_OUTPUTS, on=NEW),
    op("top_k", "tensor", {"X": CUBE, "K": int32(2)}, BOTH_OUTPUTS, on=NEW),
    op("top_k_v2", "long rows", {"X": floats(2, 300)}, BOTH_OUTPUTS, k=5, on=NEW),
    op("top_k_v2", "long columns", {"X": floats(300, 2)}, BOTH_OUTPUTS, k=5, axis=0, largest=False, on=NEW),
    op("top_k_v2", "too many", {"X": CUBE, "K": int32(5)}, BOTH_OUTPUTS, refused=True, on=NEW),
    op("kthvalue", "", {"X": CUBE}, BOTH_OUTPUTS, k=2, axis=0, on=NEW),
    op("searchsorted", "", {"SortedSequence": float32(0, 1, 3), "Values": TIED}, right=True, out_int32=True, on=NEW),
    op("searchsorted", "by row", {"SortedSequence": np.sort(TIED), "Values": TIED}, on=NEW),
]

EQUATIONS = {
    "bhqd,bhkd->bhqk": [(2, 2, 3, 4), (2, 2, 5, 4)],
    "bqc,bchw->bqhw": [(2, 3, 4), (2, 4, 2, 3)],
    "...ij,...jk->...ik": [(2, 1, 2, 3), (4, 3, 2)],
    "kj,ji": [(2, 3), (3, 4)],
    "abc,cbd->da": [(2, 3, 4), (4, 3, 2)],
    "ijk,jl->l": [(2, 3, 4), (3, 2)],
    "i,j->ji": [(3,), (2,)],
    "iji->j": [(3, 2, 3)],
}

MATRICES = [
    op("matmul", "", {"X": rows(CUBE), "Y": floats(5, 4)}, transpose_Y=True, alpha=0.5, on=NEW),
    op("matmul", "vectors", {"X": floats(3), "Y": floats(3, seed=1)}),
    op("matmul", "outer", {"X": floats(3), "Y": floats(2)}, transpose_X=True, transpose_Y=True, on=NEW),
    op("matmul_v2", "", {"X": rows(CUBE), "Y": floats(5, 1, 2, 3)}, trans_x=True, on=NEW),
    op("matmul_v2", "vector", {"X": CUBE, "Y": floats(4)}, trans_y=True, on=NEW),
    op("matmul_v2", "misfit", {"X": CUBE, "Y": floats(3, 2)}, refused=True, on=NEW),
    op("bmm", "", {"X": CUBE, "Y": floats(3, 4, 2)}, on=NEW),
    op("mv", "", {"X": UNIT, "Vec": floats(2)}, on=NEW),
    op("dot", "", {"X": UNIT, "Y": floats(3, 2)}),
    op("addmm", "", {"Input": floats(1, 4), "X": UNIT, "Y": floats(2, 4)}, Alpha=0.5, Beta=2.0, on=NEW),
    op("mul", "", {"X": rows(CUBE), "Y": Weight(floats(4, 2, 3, 2))}, y_num_col_dims=2, on=NEW),
    op("fc", "", {"Input": rows(CUBE), "W": Weight(floats(8, 3)), "Bias": floats(1, 3)}, activation_type="relu"),
    op("fc", "padded", {"Input": CUBE, "W": floats(8, 7), "Bias": floats(3)}, in_num_col_dims=2, padding_weights=True),
    op("bilinear_tensor_product", "", {"X": UNIT, "Y": floats(3, 4), "Weight": floats(5, 2, 4), "Bias": floats(1, 5)}),
    op("inverse", "", {"Input": floats(3, 2, 2)}, "Output", on=NEW),
    op("inverse", "singular", {"Input": float32([1, 2], [2, 4])}, "Output", refused=True, on=NEW),
    *(
        net(f"einsum {equation}", partial(paddle_einsum, equation), [floats(*shape) for shape in shapes], on=NEW)
        for equation, shapes in EQUATIONS.items()
    ),
    net(
        "forms of release 3",
        lambda x: [
            paddle.round(x * 100, 1),
            paddle.round(x * 100, -1),
            paddle.nn.functional.thresholded_relu(x, 0.5, -3.0),
            paddle.einsum("abc,abd,ad->c", x, x, x[:, 0]),
            (x > 0) + (x > 1),
        ],
        [CUBE],
        on="paddle3",
    ),
]

CASES = [*ACTIVATIONS, *UNARY, *BINARY, *REDUCTIONS, *ORDERINGS, *MATRICES]
