"""Whole programs as Paddle 3 exports them: layers with weights, Python's control flow, lists and in-place writes."""

import paddle
import paddle.nn.functional as F  # noqa: N812
from cases import exported, floats, net, translated
from paddle import nn

RUNS = [floats(2, 3, 4)], [floats(1, 5, 4)], [-floats(2, 3, 4)]


def function(forward):
    return exported(forward.__name__.replace("_", " "), lambda: forward, *RUNS)


def branches(x):
    if x.mean() > 0:
        return x + 1
    if x.max() > 1:
        x = x.sum(1, keepdim=True)
    return x


def loop_with_break(x):
    total, i = paddle.zeros([4]), 0
    while i < paddle.shape(x)[1]:
        if total.sum() > 5:
            break
        total, i = total + x[0, i].abs(), i + 1
    return total


def loop_that_swaps(x):
    a, b = x, x * 2
    for _ in range(paddle.shape(x)[1]):
        assert a.sum() != b.sum()
        a, b = b, a
    return a, b, a


def loop_that_writes_in_place(x):
    y = paddle.zeros_like(x)
    for i in range(paddle.shape(x)[1]):
        y[:, i] = x[:, i] * i
    return y


def assignments(x):
    a, b, c, d, e, f = (x + number for number in range(6))
    rows = paddle.to_tensor([2, 0])
    a[:, ::2] = 1.5
    b[paddle.shape(x)[0] - 1] = x[0, 0]
    c[:, rows, rows] = 3.0
    d[:, :, [0, 2]] = x[:, :, 2:]
    e[x[:, :, 0] > 0] = 7.0
    f[x > 0] = float("-inf")
    return a, b, c, d, e, f


def lists(x):
    sums = [x[0, 0]]
    for i in range(paddle.shape(x)[1]):
        sums.append(sums[-1] + x[0, i])
    last = sums.pop()
    return last, paddle.stack(sums), paddle.concat(sums[1:3]), sums[1], len(sums)


def attention(x):
    heads = x.reshape([0, 0, 2, 2])
    return F.scaled_dot_product_attention(heads, heads, heads, is_causal=True, training=False)


class Squash(paddle.autograd.PyLayer):
    @staticmethod
    def forward(context, x):
        return paddle.tanh(x)

    @staticmethod
    def backward(context, gradient):
        return gradient


def python_layer(x):
    return Squash.apply(x) + 1


def overwritten_constant(x):
    """The factor looks like a constant setting, but isn't one."""
    factor = paddle.full([1], 2.0)
    before = paddle.scale(x, factor)
    paddle.assign(x.sum().reshape([1]), factor)
    return before, paddle.scale(x, factor)


def old_loop(x):
    def step(i, total):
        return i + 1, total + x

    return paddle.static.nn.while_loop(lambda i, _: i < 3, step, [paddle.zeros([1], "int64"), x * 2])[1]


def copied_array(x):
    array = paddle.tensor.array_write(x, paddle.zeros([1], "int64"))
    return paddle.concat(paddle.assign(array))


def stored_variable(x):
    return x + paddle.pir.core.create_persistable_value(
        "float32", [4], "stored", initializer=nn.initializer.Constant(1.5)
    )


FUNCTIONS = branches, loop_with_break, loop_that_swaps, loop_that_writes_in_place, lists, attention, python_layer
CASES = [
    *map(function, FUNCTIONS),
    function(assignments),
    exported("encoder", lambda: nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8), 1), *RUNS),
    exported("lstm", lambda: nn.LSTM(4, 2, direction="bidirect"), *RUNS),
    exported("cell in a loop", lambda: nn.RNN(nn.GRUCell(4, 2)), *RUNS),
    exported("batch norm", lambda: nn.BatchNorm1D(4, data_format="NLC"), *RUNS),
    net("overwritten constant", overwritten_constant, *RUNS, on="paddle3"),
    translated("old loop", old_loop, *RUNS),
    net("copied array", copied_array, *RUNS, on="paddle3"),
    net("stored variable", stored_variable, *RUNS, on="paddle3"),
]
