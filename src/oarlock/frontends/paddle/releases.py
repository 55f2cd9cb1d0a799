"""The first Paddle release in which each changed meaning holds. A program without a version counts as the oldest."""

ZERO_RANK = 2005000
"""A fully decreased slice or a full reduction is 0-D, where it was [1]."""
EMPTY_SLICES = 2005000
"""A slice may be empty, where that was an error."""
FIXED_ACTIVATIONS = 2005000
"""`relu6`, `swish` and `hard_swish` ignore their attributes."""
CLIPPED_POOL_DIVISOR = 2005000
"""An inclusive average leaves out what lies past the padding, where it counted the whole window."""
FLOORED_DIVISION = 2005000
"""Integer `floordiv` rounds down, where it truncated."""
FLOORED_REMAINDER = 2000000
"""`mod` takes the sign of the divisor, where it took that of the dividend."""
HALVES_TO_EVEN = 3000000
"""`round` takes a half to the even neighbour, where it took it away from zero."""
