"""Sublayers and small functions that a written model may need. Only their text is used: Oarlock never imports them."""

import paddle
import paddle.nn.functional as F
from paddle import nn


def along(operand, x, axis):
    """`operand`, shaped to broadcast against `x` from `axis` on."""
    return operand.reshape(list(operand.shape) + [1] * (x.ndim - axis - operand.ndim))


class Scale(nn.Layer):
    """Multiplies by learnt factors that line up with the input from `axis` on, and may add learnt offsets."""

    def __init__(self, shape, axis=1, bias=False):
        super().__init__()
        self.axis = axis
        self.weight = self.create_parameter(shape, default_initializer=nn.initializer.Constant(1))
        self.bias = self.create_parameter(shape, is_bias=True) if bias else None

    def forward(self, x):
        y = x * along(self.weight, x, self.axis)
        return y if self.bias is None else y + along(self.bias, x, self.axis)


class Bias(nn.Layer):
    """Adds learnt offsets that line up with the input from `axis` on."""

    def __init__(self, shape, axis=1):
        super().__init__()
        self.axis = axis
        self.bias = self.create_parameter(shape, is_bias=True)

    def forward(self, x):
        return x + along(self.bias, x, self.axis)


def set_rates(weight, lr_mult=1, decay_mult=1):
    """Caffe's factors for training. Paddle has none for weight decay, so only a `decay_mult` of 0 counts."""
    weight.optimize_attr["learning_rate"] = float(lr_mult)
    weight.trainable = lr_mult != 0
    if decay_mult == 0:
        weight.regularizer = paddle.regularizer.L2Decay(0.0)


def integers(x):
    """The items of a tensor: as numbers, unless the model is being saved."""
    items = x.reshape([-1])
    return items.tolist() if paddle.in_dynamic_mode() else items.astype("int64")


def larger(a, b):
    """`max` for sizes, which may be tensors while the model is being saved."""
    gap = a - b
    return b + (max(gap, 0) if isinstance(gap, int) else gap.clip(min=0))


def smaller(a, b):
    return a + b - larger(a, b)


def expand(x, shape):
    """Broadcasts `x` against a shape."""
    if not paddle.in_dynamic_mode():  # Sizes may be tensors while the model is being saved.
        return x * paddle.ones(shape, x.dtype)
    return x.expand(paddle.broadcast_shape(x.shape, shape))


def grid_sample(x, grid, **settings):
    """Paddle 3.3's own crashes in the backward pass if only the grid needs a gradient."""
    if x.stop_gradient and not grid.stop_gradient:
        x = x.detach()
        x.stop_gradient = False
    return F.grid_sample(x, grid, **settings)


def prelu(x, slope):
    return paddle.where(x > 0, x, x * slope)


def round_half_away(x):
    whole = paddle.trunc(x)
    return paddle.where(paddle.abs(x - whole) >= 0.5, whole + paddle.sign(x), whole)


def truncate_remainder(x, y):
    """The remainder with the sign of `x`."""
    return paddle.sign(x) * (paddle.abs(x) % paddle.abs(y))


def truncate_divide(x, y):
    """The quotient, rounded towards zero."""
    return paddle.trunc(x / y) if x.is_floating_point() else (x - truncate_remainder(x, y)) // y


def take(x, indices, axis=0):
    """As NumPy's `take`."""
    flat = indices.reshape([-1]).astype("int64")
    taken = paddle.index_select(x, paddle.where(flat < 0, flat + x.shape[axis], flat), axis)
    return taken.reshape(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])


def pad(x, before, after, value=0.0):
    """Adds a constant before and after each axis."""
    for axis, widths in enumerate(zip(before, after)):
        parts = [x]
        for side, width in enumerate(widths):
            if not isinstance(width, int) or width:  # It may be a tensor while the model is being saved.
                parts.insert(2 * side, paddle.full([*x.shape[:axis], width, *x.shape[axis + 1 :]], value, x.dtype))
        x = paddle.concat(parts, axis) if len(parts) > 1 else x
    return x


def best_first(x, axis=0, largest=True):
    """The positions that sort an axis. Of equal items the first wins, which Paddle leaves open."""
    order = paddle.argsort(x.detach(), axis, descending=largest)
    items = paddle.take_along_axis(x.detach(), order, axis)
    grades = (items != items.roll(1, axis)).astype("int64").cumsum(axis)
    return paddle.take_along_axis(order, paddle.argsort(grades * x.shape[axis] + order, axis), axis)


def top_k(x, count, axis, largest=True):
    """The best items and their positions."""
    positions = paddle.slice(best_first(x, axis, largest), [axis], [0], [count])
    return paddle.take_along_axis(x, positions, axis), positions


def log_cumsum_exp(x, axis):
    """Paddle's own is right only for finite items, so the others are added up apart."""
    is_finite, is_seen = paddle.isfinite(x), x != -float("inf")
    totals = paddle.logcumsumexp(paddle.where(is_finite, x, paddle.full_like(x, paddle.finfo(x.dtype).min)), axis)
    others = paddle.where(is_seen & ~is_finite, x, paddle.zeros_like(x)).cumsum(axis)
    return paddle.where(is_seen.astype("int64").cumsum(axis) > 0, totals + others, paddle.full_like(x, -float("inf")))


def strided(x, slices):
    """Slices some axes as Python does. Paddle's own backward slices treat their bounds otherwise."""
    for axis, bounds in slices.items():
        x = take(x, paddle.to_tensor(list(range(x.shape[axis])[bounds]), "int64"), axis)
    return x
