"""The meanings that changed, and the first release of Paddle and of Paddle Lite that has each new one.

Paddle and Lite's x86 kernels were measured, and the tables `releases` and `lite_releases` keep the answers.
Lite's other kernels are read from its source. A release is a number such as 2006002, for 2.6.2.
"""

from __future__ import annotations

from oarlock.frozen import Frozen

ALWAYS, NEVER = 0, 2**63


class Change(Frozen):
    paddle: int
    lite: int = NEVER
    x86: int | None = None
    """For Lite's x86 kernel, if that differs from those for ARM."""
    opencl: int | None = None


class Release(Frozen):
    """The release that wrote a program. Lite's version, if there is one, takes precedence over Paddle's."""

    paddle: int
    lite: int | None = None

    def has(self, change: Change, lite_target: str) -> bool:
        if self.lite is None:
            return self.paddle >= change.paddle
        first = {"x86": change.x86, "opencl": change.opencl}.get(lite_target)
        return self.lite >= (change.lite if first is None else first)


# Arithmetic.
FLOORED_REMAINDER = Change(2000000, x86=ALWAYS)
"""Integer `mod` takes the sign of the divisor, where it took that of the dividend."""
FLOORED_DIVISION = Change(2005000)
"""`floordiv` rounds down, where it truncated."""
WIDE_SUMS = Change(2003000)
"""`reduce_sum` of int32 or bool is int64, where it kept the dtype. Other reductions ignore `out_dtype`."""
FRACTIONAL_EXP = Change(2006000)
"""`exp` of integers is float32, where it kept the dtype."""
INEXACT_FILLS = Change(2003000)
"""`fill_constant` reads `str_value` as a double, where it kept every digit of an integer."""
TEXT_TOLERANCES = Change(2000000)
"""`allclose` writes its tolerances as strings, where they were floats."""
EQUAL_INFINITIES = Change(2004000)
"""An infinity equals itself, where it didn't."""
EXACT_EQUALITY = Change(3001000)
"""`equal`, `not_equal` and `equal_all` compare floats exactly, where they allowed a gap of 1e-8."""
HALVES_TO_EVEN = Change(3001000)
"""`round` takes a half to the even side, where it went away from zero."""
ORDERED_TRACE = Change(3001000)
"""`trace` counts rows along the axis named first, where it took the earlier of the two."""
FLOORED_MEANS = Change(3003000)
"""`put_along_axis` rounds a mean of integers down, where it truncated."""
ROUNDED_BFLOAT16 = Change(3000000)
"""A float32 becomes the nearest bfloat16, where it lost its lower bits."""
WIDE_RANKS = Change(3001000)
"""`matrix_rank` gives int64, where it gave int32."""
FULL_RANK_RESIDUALS = Change(3001000)
"""`lstsq` gives residuals only at full rank and never with `gelsy`, where it did for any tall matrix."""
PADDED_EMPTY_COUNTS = Change(3001000)
"""`bincount` of nothing gives `minlength` zeros, where it gave none."""
INFINITE_DIGAMMA = Change(3001000)
"""`digamma` of 0 is infinite, where it was NaN."""

# Activations.
PIECEWISE_RELU = Change(2000000, lite=ALWAYS, x86=NEVER)
"""`leaky_relu` goes by the input's sign, where it took the larger of its two lines."""
PIECEWISE_SHRINK = Change(2000000)
"""`hard_shrink` keeps an item once, where a negative threshold doubled some."""
PIECEWISE_ELU = Change(2000001, lite=2011000)
"""`elu` goes by the input's sign, where it added the positive and the negative part of its two curves."""
ONE_SIDED_MISH = Change(2002002)
"""`mish` has no lower threshold."""
FIXED_HARD_SWISH = Change(2005000)
"""`hard_swish` ignores its attributes."""
FIXED_ACTIVATIONS = Change(2006000)
"""`relu6` and `swish` ignore their attributes."""
INCLUSIVE_SHRINK = Change(3001001)
"""`hard_shrink` keeps an item that is just at the threshold."""

# Losses.
WEIGHTED_POSITIVES = Change(3000000)
"""`pos_weight` scales the whole loss of a positive label, where it scaled only log(1 + exp(-|x|))."""

# Images and detection.
CLIPPED_POOL_DIVISOR = Change(2000000, lite=ALWAYS, x86=2011000, opencl=2011000)
"""An inclusive average leaves out what lies past the padding, where it counted the whole window."""
OBLONG_YOLO_GRIDS = Change(2000000)
"""`yolo_box` divides by the map's width across, where it took the height for both axes."""
STAND_IN_PROPOSALS = Change(2000000)
"""`generate_proposals` gives a box of zeros to an image without any, as `generate_proposals_v2` always did."""
TRIMMED_NMS = Change(2004000)
"""`nms` gives only the boxes that it keeps, where it filled up with zeros."""
SAMPLES_HALVES_TO_EVEN = Change(3002000)
"""Nearest `grid_sampler` takes the even one of two equally near pixels, where it took the later."""
STEPS_BY_SCALE = Change(ALWAYS)
"""The `interp_v2` operators step by the scale factor. Lite goes by the ratio of the sizes, as their forerunners do."""
NEAREST_STEPS_BY_SCALE = Change(ALWAYS, lite=2011000)
"""The same, for `nearest_interp_v2`."""
CENTRED_LONE_PIXELS = Change(3003000)
"""Half-pixel `linear_interp` and `trilinear_interp` to a size of 1 read an axis's middle, where they read its start."""

# Slices and indices.
EMPTY_SLICES = Change(2000000, lite=ALWAYS)
"""A slice may be empty, where that was an error. Refusing too little can't change an answer, so this errs early."""
BACKWARD_STEPS_FROM_START = Change(2002000)
"""A backward `strided_slice` steps from its start, where it stepped from its end."""
BACKWARD_ENDS_CLAMPED = Change(2003001)
"""A backward `strided_slice` that ends before the first item stops short of it, where it took it."""
PYTHON_INDICES = Change(3000000)
"""Slices mean what they do in Python, crossed and backward ones too, and `gather` and `scatter` take negative rows."""
EMPTY_TO_MINUS_ONE = Change(3001000)
"""A backward slice to a constant -1 is empty. It is in 3.0.0 too, but that release's betas wrote `x[::-1]` so."""
ZERO_SIZES = Change(3000000)
"""A size of 0 may mean just that in `reshape` and `crop`."""
FED_AXES_FIRST = Change(2003000)
"""`unsqueeze` prefers axes in tensors, where it preferred its attribute."""
TENSOR_BEFORE_LIST = Change(2005000, lite=ALWAYS)
"""`unsqueeze` and `crop_tensor` prefer one tensor to a list of tensors, where they preferred the list."""

# Ranks.
PADDED_NORMS = Change(2001000, lite=ALWAYS)
"""`p_norm` along a vector has the rank of other full reductions, where it was 0-D."""
ZERO_RANK = Change(2005000, lite=2014000)
"""A full reduction is 0-D, where it was [1]. So is `gather` with a 0-D index, and an input may be."""
ZERO_RANK_PRODUCTS = Change(2005000)
"""A product of two vectors is 0-D, where it was [1]."""
ZERO_RANK_POSITIONS = Change(2005000, lite=ALWAYS)
"""`arg_max` with `flatten` is 0-D or keeps all axes, where it was [1]."""
ZERO_RANK_SLICES = Change(2006000)
"""A slice that drops every axis is 0-D, where it was [1]."""
ZERO_RANK_INFOS = Change(3000000)
"""The `Infos` of `lu` on one matrix are 0-D, where they were [1]."""
SHAPED_MOMENTS = Change(2006000)
"""The mean and the variance of `layer_norm` keep the leading axes, where they were vectors."""

# LoD.
GATHER_KEEPS_LOD = Change(2000000)
"""As does `scatter`."""
RESHAPE_KEEPS_LOD = Change(2003000)
"""Even if the rows change. So does `reverse`."""
REDUCTIONS_DROP_LOD = Change(2003000)
"""As do `abs` and the `isfinite_v2` family."""
COUNTED_DETECTIONS = Change(2004000)
"""`matrix_nms`, `multiclass_nms3` and `generate_proposals_v2` give counts alone, where they gave LoD too."""
CROP_KEEPS_LOD = Change(2005000)
"""That is `crop_tensor`. So does `tile`."""
CONV_DROPS_LOD = Change(2005000)
MATMUL_DROPS_LOD = Change(2006000)
"""That is `matmul_v2`."""
