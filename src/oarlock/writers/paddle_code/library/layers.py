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


def expand(x, shape):
    """Broadcasts `x` against a shape."""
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
        if any(widths):
            first, last = (paddle.full([*x.shape[:axis], n, *x.shape[axis + 1 :]], value, x.dtype) for n in widths)
            x = paddle.concat([part for part in (first, x, last) if part is x or part.shape[axis]], axis)
    return x


def top_k(x, count, axis, largest=True):
    """The best items and their positions. Of equal items the first wins, which `paddle.topk` leaves open."""
    order = paddle.argsort(x.detach(), axis, descending=largest, stable=True)
    positions = paddle.slice(order, [axis], [0], [count])
    return paddle.take_along_axis(x, positions, axis), positions


def strided(x, slices):
    """Slices some axes as Python does. Paddle's own backward slices treat their bounds otherwise."""
    for axis, bounds in slices.items():
        x = take(x, paddle.to_tensor(list(range(x.shape[axis])[bounds]), "int64"), axis)
    return x
