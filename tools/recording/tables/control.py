"""Branches, loops and tensor arrays, as Paddle 2 and 3 export them from Python or build them by hand."""

import numpy as np
import paddle
from cases import exported, floats, net

BOTH = "paddle2 paddle3"


def count(n):
    return np.array([n], np.int64)


def index(n):
    return paddle.full([1], n, "int64")


def branches_differ(x):
    if x.sum() > 0:
        y = paddle.concat([x, x], 1)
    elif x.min() < -5:
        y = x.sum(0)
    else:
        y = x[:1]
    return y * 2


def one_branch_defines(x):
    if x.sum() > 0:
        y = x + 1
    z = x * 2
    if x.sum() > 0:
        z = z + y
    return z


def python_number_in_a_branch(x):
    factor = 1
    if x.sum() > 0:
        factor = 3
    return x * factor


def early_return(x):
    if x.sum() > 0:
        return x - 1
    return paddle.exp(x)


def grows(x, n):
    y = x
    for _ in range(n):
        y = paddle.concat([y, paddle.tanh(y[-1:])])
    return y


def rotates(x, n):
    a, b, c = x, x + 1, x * 3
    for _ in range(n):
        a, b, c = b, c, a - b
    return a, b


def breaks_and_continues(x, n):
    for i in range(n):
        if i % 2 == 1:
            continue
        x = x * 1.5
        if x.abs().max() > 6:
            break
    return x


def defined_in_the_loop(x, n):
    for _ in range(n):
        y = paddle.tanh(x)
        x = x + y
    return y[:, :2]


def nested(x, n):
    total = paddle.zeros_like(x)
    for i in range(n):
        for _ in range(i):
            total = total * 0.5 + x
    return total


def appends(x, n):
    items = paddle.tensor.create_array("float32")
    for _ in range(n):
        x = paddle.tanh(x) * 2
        items.append(x)
    return paddle.stack(items, 1), paddle.concat(items, 1), items[0], items[-1]


def pops(x, n):
    items = paddle.tensor.create_array("float32")
    for _ in range(n):
        x = x + 1
        items.append(x)
    last = items.pop()
    first = items.pop(0)
    return last, first, paddle.concat(items)


def asserts(x):
    assert x.sum() > 0
    return x + 1


class Decoder(paddle.nn.Layer):
    """Attends to the same keys at each step, and feeds its best guess back."""

    def __init__(self):
        super().__init__()
        self.keys, self.cell, self.words = paddle.nn.Linear(3, 4), paddle.nn.GRUCell(4, 4), paddle.nn.Embedding(4, 4)

    def forward(self, x, n):
        state = paddle.zeros([paddle.shape(x)[0], 4])
        guess = paddle.zeros([paddle.shape(x)[0]], "int64")
        for _ in range(n):
            context = paddle.tanh(self.keys(x) + state.unsqueeze(1)).mean(1)
            state, _ = self.cell(context + self.words(guess), state)
            guess = state.argmax(1)
        return state, guess


def switch(x, n):
    arms = {0: lambda: x + 1, 2: lambda: x * x}
    return paddle.static.nn.switch_case(n, arms, default=lambda: -x)


def filled(x, length=4):
    array = paddle.tensor.create_array("float32")
    for place in range(length):
        paddle.tensor.array_write(x + place, index(place), array)
    return array


def overwrites(x, n):
    array = filled(x)
    before = paddle.tensor.array_read(array, n)
    paddle.tensor.array_write(-x, n, array)
    return before, paddle.concat(array), paddle.tensor.array_length(array)


def fills(x, n):
    def step(place, array):
        paddle.tensor.array_write(paddle.tanh(paddle.tensor.array_read(array, place)) + x, place + 1, array)
        return place + 1, array

    _, array = paddle.static.nn.while_loop(lambda place, _: place < n, step, [index(0), filled(x, 1)])
    return paddle.stack(array, 1)


def slices(x):
    array = filled(x)
    parts = (array[1:3], array[-3:9], paddle.strided_slice(array, [0], [3], [0], [-2]))
    return [paddle.concat(part) for part in parts]


def reverses(x):
    array, result = filled(x), paddle.tensor.create_array("float32")
    array.block.append_op(type="reverse", inputs={"X": array}, outputs={"Out": result}, attrs={"axis": [0]})
    return paddle.tensor.array_read(result, index(1))


def takes_the_last(x):
    array, last = filled(x), x.block.create_var(dtype="float32", shape=x.shape)
    bounds = {"axes": [0], "starts": [-1], "ends": [0], "decrease_axis": [0], "infer_flags": [-1]}
    x.block.append_op(type="slice", inputs={"Input": array}, outputs={"Out": last}, attrs=bounds)
    return last


def joins(x):
    array = paddle.tensor.create_array("float32", [x, x[:, :1]])
    return paddle.tensor.manipulation.tensor_array_to_tensor(array, axis=1)[0]


def guarded(x):
    paddle.static.nn.control_flow.Assert(x.sum() > 0, [x])
    return x + 1


POSITIVE, NEGATIVE = floats(2, 3, low=0), floats(2, 3, high=0)
SIGNS = ([POSITIVE], [NEGATIVE], [floats(3, 3, low=-9, high=-6)])
COUNTS = ([floats(2, 3), count(3)], [floats(1, 3), count(1)], [floats(2, 3), count(0)], [floats(3, 3), count(6)])
LONG_COUNTS = (COUNTS[0], COUNTS[3])

CASES = [
    exported("if shapes differ", lambda: branches_differ, *SIGNS, on="paddle2"),
    exported("if one branch defines", lambda: one_branch_defines, *SIGNS, on="paddle2"),
    exported("if on a Python number", lambda: python_number_in_a_branch, *SIGNS, on=BOTH),
    exported("if returns early", lambda: early_return, *SIGNS, on=BOTH),
    exported("while grows", lambda: grows, *COUNTS, on=BOTH),
    exported("while rotates", lambda: rotates, *COUNTS, on=BOTH),
    exported("while breaks", lambda: breaks_and_continues, *COUNTS, on=BOTH),
    exported("while defines", lambda: defined_in_the_loop, *COUNTS[:2], on=BOTH),
    exported("while nested", lambda: nested, *COUNTS, on=BOTH),
    exported("while appends", lambda: appends, *COUNTS[:2], on="paddle3"),
    exported("while pops", lambda: pops, *LONG_COUNTS, on="paddle3"),
    exported("while decodes", Decoder, [floats(2, 5, 3), count(4)], [floats(1, 2, 3), count(0)], on=BOTH),
    exported("assert holds", lambda: asserts, [POSITIVE], on=BOTH),
    net("assert fails", guarded, [NEGATIVE], on="paddle2", refused=True),
    net("switch", switch, *([floats(2, 3), count(n)] for n in (0, 1, 2)), on=BOTH),
    net("array overwritten", overwrites, *COUNTS[:3], on=BOTH),
    net("array filled", fills, *COUNTS, on="paddle3"),
    net("array sliced", slices, [floats(2, 3)], on="paddle2"),
    net("array reversed", reverses, [floats(2, 3)], on="paddle2"),
    net("array indexed", takes_the_last, [floats(2, 3)], on="paddle2"),
    net("array joined", joins, [floats(2, 3)], on="paddle2"),
    net("array read past its end", overwrites, [floats(2, 3), count(4)], on="paddle3", refused=True),
]
