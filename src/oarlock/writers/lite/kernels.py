"""The kernels that Paddle Lite's optimiser picks, for the operators that Oarlock writes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, TypeAlias

from oarlock.ir import DType

Target: TypeAlias = Literal["x86", "arm"]
Kernels: TypeAlias = dict[str, str]
"""`alias/target/precision/layout`, by the dtypes of the operands that choose the kernel."""

KERNEL_ATTRIBUTE = "__@kernel_type_attr@__"

# A target (1 host, 2 x86, 4 ARM), a precision (1 float, 2 int8, 4 any) and a layout (1 NCHW, 2 any).
HOST, HOST_ANY_PRECISION, HOST_ANY_LAYOUT, HOST_ANY = "1/1/1", "1/4/1", "1/1/2", "1/4/2"
X86, ARM, ARM_INT8, ARM_ANY_PRECISION = "2/1/1", "4/1/1", "4/2/1", "4/4/1"

_CHOOSING_SLOTS = {
    **dict.fromkeys(("feed", "fetch", "fill_constant", "conditional_block", "while"), ()),
    "gather": ("Index",),
    "lookup_table_v2": ("Ids",),
    "scatter": ("X", "Ids"),
    "scatter_nd_add": ("X", "Index"),
    "where": ("X",),
}
"""For any other operator, it is the first operand."""

_FLOATS = {"float32": "def"}
_ANYTHING = dict.fromkeys(("float32", "int32", "int64", "bool", ""), "def")
_BY_INDEX = {"int32": "int32int32", "int64": "int64int64"}


def _numbers(float32: str = "def", pattern: str = "{}") -> dict[str, str]:
    return {"float32": float32} | {dtype: pattern.format(dtype) for dtype in ("int32", "int64")}


def _at(place: str, types: str, aliases: Mapping[str, str] = _FLOATS) -> dict[str, Kernels]:
    return {type: {dtypes: f"{alias}/{place}" for dtypes, alias in aliases.items()} for type in types.split()}


_ON_HOST = {
    **_at(HOST_ANY, "feed fetch assign shape gather_nd where conditional_block while", _ANYTHING),
    **_at(HOST_ANY, "reshape2 squeeze2 unsqueeze2 flatten_contiguous_range", _ANYTHING),
    **_at(HOST_ANY, "logical_not", {"bool": "def"}),
    **_at(HOST_ANY_PRECISION, "cast fill_constant select_input", _ANYTHING),
    **_at(HOST_ANY_PRECISION, "arg_max", _numbers("fp32")),
    **_at(HOST_ANY_PRECISION, "flip", {"float32": "flip_fp32", "int64": "flip_i64"}),
    **_at(HOST_ANY_LAYOUT, "equal not_equal less_than less_equal pad range", _numbers()),
    **_at(HOST_ANY_LAYOUT, "greater_than greater_equal expand_v2", _numbers(pattern="def_{}")),
    **_at(HOST_ANY_LAYOUT, "argsort", _numbers("argsort_fp32", "argsort_{}")),
    **_at(HOST_ANY_LAYOUT, "cumsum", _numbers("float32")),
    **_at(HOST, "abs ceil floor cos sin exp log log1p elu hard_sigmoid prelu swish"),
    **_at(HOST, "multiclass_nms3 pad3d roi_align top_k_v2"),
    **_at(HOST, "reduce_all reduce_any", {"bool": "def"}),
    **_at(HOST, "gather", _BY_INDEX),
    **_at(HOST, "scatter_nd_add", {"float32_int32": "def", "float32_int64": "float32_int64"}),
    **_at(HOST, "split", _numbers()),
    **_at(HOST, "tile", _numbers("def_float", "def_{}") | {"bool": "def_bool"}),
}
_ON_FLOATS = """conv2d depthwise_conv2d conv2d_transpose pool2d fc matmul_v2 batch_norm layer_norm softmax
    bilinear_interp_v2 nearest_interp_v2 grid_sampler relu relu6 leaky_relu hard_swish sigmoid tanh gelu erf sqrt
    clip scale reduce_mean elementwise_pow fusion_elementwise_add_activation"""
_ARITHMETIC = "elementwise_add elementwise_sub elementwise_mul elementwise_div"
_EXTREMES = "elementwise_max elementwise_min"
_REDUCTIONS = "reduce_sum reduce_prod reduce_max reduce_min"

KERNELS: dict[Target, dict[str, Kernels]] = {
    "x86": {
        **_ON_HOST,
        **_at(X86, _ON_FLOATS),
        **_at(X86, f"{_ARITHMETIC} {_EXTREMES} {_REDUCTIONS} concat slice transpose2", _numbers()),
        **_at(X86, "gather", _BY_INDEX),
        **_at(X86, "lookup_table_v2", {"int64": "def"}),
    },
    "arm": {
        **_ON_HOST,
        **_at(ARM, f"{_ON_FLOATS} {_EXTREMES} abs floor exp log elu hard_sigmoid prelu swish"),
        **_at(ARM, _ARITHMETIC, _numbers()),
        **_at(ARM, _REDUCTIONS, {"float32": "def", "int32": "i32", "int64": "i64"}),
        **_at(ARM, "scatter", {"float32_int32": "ids_int32", "float32_int64": "ids_int64"}),
        **_at(ARM, "slice", {"float32": "def", "int32": "int32_slice", "int64": "def_int64", "bool": "bool_slice"}),
        **_at(ARM_ANY_PRECISION, "concat transpose2", _numbers(pattern="def")),
        **_at(ARM_ANY_PRECISION, "arg_max", _numbers("fp32")),
        **_at(ARM_ANY_PRECISION, "lookup_table_v2", {"int64": "def"}),
        **_at(ARM_INT8, "calib", {"float32": "fp32_to_int8", "int8": "int8_to_fp32"}),
    },
}
INT8_KERNELS = {
    **_at(ARM_INT8, "conv2d depthwise_conv2d", {"float32": "fp32_out", "int8": "int8_out"}),
    **_at(ARM_INT8, "fc", {"float32": "fp32out"}),
}
"""For the operators that have `enable_int8`. The dtype of the result chooses."""


def kernel_type(target: Target, type: str, dtypes: Mapping[str, DType]) -> str | None:
    """The value of `KERNEL_ATTRIBUTE`, given each input slot's dtype. None if the target has no such kernel."""
    slots = _CHOOSING_SLOTS.get(type, list(dtypes)[:1])
    kernel = KERNELS[target].get(type, {}).get("_".join(dtypes[slot].name for slot in slots))
    return kernel and f"{type}/{kernel}"
