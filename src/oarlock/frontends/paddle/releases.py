"""The first Paddle release in which each changed meaning holds. A program without a version counts as the oldest.

The meanings were compared by running 1.8.5, 2.6.2 and 3.3.1. A cut-off between two of those is read from Paddle's
source history, not measured.
"""

EMPTY_SLICES = 2000000
"""A slice may be empty, where that was an error. Refusing too little can't change an answer, so this errs early."""
FLOORED_REMAINDER = 2000000
"""`mod` takes the sign of the divisor, where it took that of the dividend."""
CLIPPED_POOL_DIVISOR = 2000000
"""An inclusive average leaves out what lies past the padding, where it counted the whole window."""
OBLONG_YOLO_GRIDS = 2000000
"""`yolo_box` divides by the map's width across, where it took the height for both axes."""
PIECEWISE_ACTIVATIONS = 2000000
"""`leaky_relu` and `elu` go by the input's sign, where they took extremes; `mish` has no lower threshold."""
STAND_IN_PROPOSALS = 2000000
"""An image without a proposal gets a box of zeros, where it got none."""
BACKWARD_STEPS_FROM_START = 2000000
"""A backward `strided_slice` steps from its start and stops short of item 0, where it stepped from its end."""
PHI_KERNELS = 2003000
"""Rewritten kernels: more of them pass LoD on, a tensor wins over a list of tensors, and `str_value` is a double."""
PADDED_RANK = 2000000
"""`arg_max` and `p_norm` of a vector are [1] like other reductions, where they were 0-D."""
TEXT_TOLERANCES = 2000000
"""`allclose` writes its tolerances as strings, where they were floats."""
COUNTED_DETECTIONS = 2004000
"""`matrix_nms`, `multiclass_nms3` and `generate_proposals_v2` give counts alone, where they gave LoD too."""
ZERO_RANK = 2005000
"""A fully decreased slice or a full reduction is 0-D, where it was [1]."""
WIDE_SUMS = 2005000
"""`reduce_sum` of int32 is int64, where it kept the dtype."""
FEWER_LODS = 2005000
"""Reductions, `abs`, `matmul_v2` and the `isfinite_v2` family drop the LoD, where they kept it."""
FIXED_ACTIVATIONS = 2006000
"""`relu6`, `swish` and `hard_swish` ignore their attributes."""
FLOORED_DIVISION = 2006000
"""Integer `floordiv` rounds down, where it truncated."""
CONV_DROPS_LOD = 2006000
"""A convolution's result has no LoD, where it had the input's."""
SHAPED_MOMENTS = 2006000
"""The mean and the variance of `layer_norm` keep the leading axes, where they were vectors."""
CENTRED_LONE_PIXELS = 3000000
"""Half-pixel `linear_interp` and `trilinear_interp` to a size of 1 read an axis's middle, where they read its start."""
HALVES_TO_EVEN = 3000000
"""A half rounds to even, where it went away from zero. 3.0.0 still did that, but PIR files don't state a release."""
ZERO_SIZES = 3000000
"""A size of 0 may mean just that in `reshape` and `crop`."""
PYTHON_INDICES = 3000000
"""Slices mean what they do in Python, crossed and backward ones too, and `gather` and `scatter` take negative rows."""
EXACT_EQUALITY = 3000000
"""`equal` compares floats exactly, where it allowed a gap of 1e-8."""
INCLUSIVE_SHRINK = 3000000
"""`hard_shrink` keeps an item that is just at the threshold."""
ORDERED_TRACE = 3000000
"""`trace` counts rows along the axis named first, where it took the earlier of the two."""
