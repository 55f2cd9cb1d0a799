"""Random operators. Their numbers differ from Paddle's, so each case gives moments, on a grid that chance can't move.

Each moment's true value lies at least eight standard errors from where it would round the other way.
"""

import numpy as np
import paddle
import paddle.nn.functional as F  # noqa: N812
from cases import net, op
from paddle import _C_ops

COUNT = 100_000
BOTH = "paddle2 paddle3"


def moments(y, step=0.25):
    """The mean and the variance of each column, in whole steps, and one row of zeros for the dtype and shape."""
    values = y.astype("float32")
    mean = values.mean(0)
    return [(paddle.stack([mean, (values * values).mean(0) - mean * mean]) / step).round(), (y[:1] * 0).abs()]


def drawn(name, draw, *row, step=0.25, on=BOTH):
    """`draw` gets the row, repeated."""
    return net(name, lambda x: moments(draw(x.tile([COUNT, 1])), step), [np.float32([row or [0]])], on=on)


def batch_like(x):
    if paddle.framework.use_pir_api():
        return paddle.tensor.random.uniform_random_batch_size_like(x, [-1, 2], min=-1.0, max=2.0)
    block = paddle.static.default_main_program().current_block()
    y = block.create_var(name="drawn", dtype="float32")
    attributes = {"shape": [-1, 2], "min": -1.0, "max": 2.0}
    block.append_op(type="uniform_random_batch_size_like", inputs={"Input": x}, outputs={"Out": y}, attrs=attributes)
    return y


def without_replacement(x):
    """Of the first draw, and of whether the second differs."""
    first, second = paddle.multinomial(x, 2).unbind(1)
    return paddle.stack([first, (first != second).astype("int64")], 1)


CASES = [
    drawn("uniform", lambda x: paddle.uniform(paddle.shape(x), min=-1, max=2)),
    drawn("uniform between tensors", lambda x: paddle.uniform([COUNT], min=x.min(), max=x.max()), -1, 2, on="paddle3"),
    drawn("uniform by batch", batch_like),
    drawn("uniform in place", lambda x: _C_ops.uniform_inplace(x, -1, 2, 0, 0, 0, 1), on="paddle3"),
    drawn("normal", lambda x: paddle.normal(1.0, 0.5, [COUNT]) + x[:, 0]),
    drawn("normal in place", lambda x: _C_ops.gaussian_inplace(x, 1, 0.5, 0), on="paddle3"),
    drawn("normal complex", lambda x: paddle.as_real(paddle.randn([COUNT], "complex64")) + x, on="paddle3"),
    drawn("two draws differ", lambda x: paddle.randn([COUNT, 1]) - paddle.randn([COUNT, 1]) + x),
    drawn("a seed repeats", lambda x: paddle.uniform([9, 1], seed=3) - paddle.uniform([9, 1], seed=3) + x[:9]),
    drawn("randint", lambda x: paddle.randint(-2, 2, paddle.shape(x), "int32")),
    drawn("randint in place", lambda x: _C_ops.random_(x * 2, 1, 5), on="paddle3"),
    net("randperm", lambda x: paddle.randperm(5).sort() + x, [np.arange(5)], on=BOTH),
    drawn("bernoulli", paddle.bernoulli, 0, 0.25, 1, step=1 / 16),
    drawn("exponential", lambda x: (x * 2).exponential_(2.0)),
    drawn("poisson", paddle.poisson, 0, 0.5, 1.5),
    drawn("gamma", lambda x: paddle.standard_gamma(x), 0.5, 1, on="paddle3"),
    drawn("binomial", lambda x: paddle.binomial((x * 0 + 4).astype("int64"), x), 0.25, 0.5, on="paddle3"),
    drawn("dirichlet", lambda x: paddle.distribution.Dirichlet(x).sample(), 0.5, 1.5, step=1 / 16),
    drawn("multinomial", lambda x: paddle.multinomial(x, 2, True), 2, 0, 6),
    drawn("multinomial without replacement", without_replacement, 2, 0, 6),
    drawn("gumbel_softmax", lambda x: F.gumbel_softmax(x, 0.01), 0, np.log(3), step=1 / 16),
    drawn("gumbel_softmax hard", lambda x: F.gumbel_softmax(x, hard=True), 0, np.log(3), step=1 / 16),
    # Paddle 3 turns these off as it saves.
    drawn("dropout", lambda x: F.dropout(x, 0.2), 1, on="paddle2"),
    drawn("dropout unscaled", lambda x: F.dropout(x, 0.25, mode="downscale_in_infer"), 1, step=1 / 16, on="paddle2"),
    drawn("rrelu", lambda x: F.rrelu(x, 0.25, 0.75), -6, 2, on="paddle2"),
    op("uniform_random", "diagonal", {}, on="paddle2", shape=[2, 3], min=2.0, max=2.0, diag_num=2, diag_step=3),
]
