"""Small nets, and what Paddle Lite's optimiser makes of them. Record them with Paddle first, and then with Lite."""

import numpy as np
from cases import Lod, floats, ints, net
from lite_cases import optimised

IMAGE = floats(1, 4, 5, 6)
WINDOW = {"strides": [1, 1], "dilations": [1, 1]}


def add(type, inputs, result="Out", spare="", **attributes):
    """Appends one operator, in any release. An array among the inputs becomes a weight."""
    block = next(x for x in inputs.values() if hasattr(x, "block")).block
    operands = {slot: stored(block, x) if isinstance(x, np.ndarray) else x for slot, x in inputs.items()}
    outputs = {slot: block.create_var(name=f"v{len(block.vars)}", dtype="float32") for slot in (result, *spare.split())}
    if "OutScale" in outputs:  # Lite reads the scale from where training left it.
        outputs["OutScale"] = operands["InScale"] if "InScale" in operands else stored(block, attributes.pop("found"))
    block.append_op(type=type, inputs=operands, outputs=outputs, attrs=attributes)
    return outputs[result]


def stored(block, array):
    from with_paddle import as_tensor, static

    name = f"layer{len(block.vars)}.w"
    as_tensor(Lod(array, []), static.global_scope().var(name).get_tensor())
    return block.create_var(name=name, shape=array.shape, dtype=array.dtype, persistable=True)


def weights(x, *shape, **limits):
    return floats(*shape, seed=len(x.block.vars), **(limits or {"low": -0.7, "high": 0.7}))


def conv(x, filter=None, size=1, groups=1, type="conv2d", **attributes):
    filter = weights(x, 4, 4 // groups, size, size) if filter is None else filter
    inputs = {"Input": x, "Filter": filter}
    return add(type, inputs, "Output", groups=groups, paddings=[size // 2] * 2, **WINDOW, **attributes)


def biased(x, axis=1):
    return add("elementwise_add", {"X": x, "Y": weights(x, x.shape[axis])}, axis=axis)


def normalised(x):
    names = ("Scale", "Bias", "Mean", "Variance")
    statistics = {name: floats(x.shape[1], low=0.5 if name == "Variance" else -1, seed=name) for name in names}
    spare = "MeanOut VarianceOut SavedMean SavedVariance"
    inputs = {slot: stored(x.block, array) for slot, array in statistics.items()}
    outputs = {slot: x.block.create_var(name=f"v{len(x.block.vars)}") for slot in ("Y", *spare.split())}
    outputs.update(MeanOut=inputs["Mean"], VarianceOut=inputs["Variance"])
    x.block.append_op(type="batch_norm", inputs={"X": x, **inputs}, outputs=outputs, attrs={"is_test": True})
    return outputs["Y"]


def unary(type, x, **attributes):
    return add(type, {"X": x}, **attributes)


def binary(kind, x, y):
    return add(f"elementwise_{kind}", {"X": x, "Y": y}, axis=-1)


def reshaped(x, *shape):
    return unary("reshape2", x, spare="XShape", shape=shape)


def transposed(x, *order):
    return unary("transpose2", x, spare="XShape", axis=order)


def pooled(x):
    return reshaped(unary("pool2d", x, pooling_type="avg", global_pooling=True, ksize=[1, 1]), -1, 4)


def classifier(x):
    y = unary("relu", normalised(conv(x, size=3)))
    y = unary("leaky_relu", biased(conv(y, size=3, groups=4, type="depthwise_conv2d")), alpha=0.1)
    y = unary("relu", binary("add", x, normalised(conv(y))))
    return y, unary("softmax", biased(add("mul", {"X": pooled(y), "Y": weights(y, 4, 3)})))


def activations(x):
    settings = {
        "relu6": {"threshold": 1.5},
        "hard_swish": {"threshold": 5.0, "scale": 4.0, "offset": 2.0},
        "hard_sigmoid": {"slope": 0.3, "offset": 0.4},
        "swish": {"beta": 1.5},
        "sigmoid": {},
        "tanh": {},
        "abs": {},
    }
    results = [unary(type, biased(conv(x)), **attributes) for type, attributes in settings.items()]
    slopes = [add("prelu", {"X": conv(x), "Alpha": floats(n)}, mode=mode) for mode, n in (("all", 1), ("channel", 4))]
    upwards = unary("relu", normalised(conv(x, size=2, groups=2, type="conv2d_transpose")))
    return [*results, *slopes, upwards, binary("add", x, unary("relu", conv(x)))]


def arithmetic(x, y):
    def scaled(x, scale=1.5):
        return unary("scale", x, scale=scale, bias=0.25)

    fused = [("add", "abs"), ("sub", "tanh"), ("mul", "relu"), ("add", "relu6")]
    statistics = {"X": x, "Scale": floats(4), "Bias": floats(4, seed=1)}
    return [
        *(unary(activation, binary(kind, x, y)) for kind, activation in fused),
        scaled(unary("relu6", scaled(x), threshold=2.0), -2.0),
        unary("leaky_relu", scaled(y), alpha=0.2),
        scaled(binary("mul", x, y)),
        binary("mul", y, unary("sigmoid", y)),
        unary("leaky_relu", add("instance_norm", statistics, "Y", "SavedMean SavedVariance"), alpha=0.3),
        reshaped(transposed(reshaped(x, -1, 2, 2, 5, 6), 0, 2, 1, 3, 4), -1, 4, 5, 6),
    ]


def products(x):
    def product(x, type="matmul_v2"):
        return add(type, {"X": x, "Y": weights(x, 4, 4)})

    rows = reshaped(x, -1, 4)
    gated = add("prelu", {"X": biased(product(rows, "mul")), "Alpha": floats(4)}, mode="channel")
    return unary("relu", biased(product(x), 2)), unary("relu6", biased(product(rows))), product(rows, "matmul"), gated


def rewritten(x):
    """Groups that the optimiser replaces by one other operator."""
    from paddle.nn import functional

    limit = stored(x.block, np.array([0.3], np.float32))
    return [
        functional.pad(x, [1, 0, 2, 1], mode="replicate"),
        functional.pad(x, [1, 0, 2, 1], value=1.5),
        functional.normalize(x),
        transposed(unary("softmax", transposed(x, 0, 2, 3, 1), axis=-1), 0, 3, 1, 2),
        unary("scale", biased(conv(x)), scale=2.0, bias=0.5),
        unary("relu", conv(x, size=2, groups=4, type="depthwise_conv2d_transpose")),
        (x > limit).astype("float32"),
    ]


def tagger(words):
    embedded = add("lookup_table", {"Ids": words, "W": floats(7, 4)})
    return unary("sequence_pool", embedded, spare="MaxIndex", pooltype="SUM", is_test=True)


def counted(x, end):
    """A loop that fills a tensor array."""
    from paddle.fluid import layers

    step = layers.fill_constant([1], "int64", 0)
    array, going = layers.array_write(x, step), layers.less_than(step, end)
    with layers.While(going).block():
        doubled = layers.scale(layers.array_read(array, step), 2.0, 1.0)
        layers.array_write(doubled, layers.increment(step), array)
        layers.less_than(step, end, cond=going)
    return layers.array_read(array, step)


def pruned(x):
    def kept(*shape):
        return floats(*shape, seed=1) > 0.4

    single = floats(7, 12) * kept(7, 12)
    single[2] = 0
    paired = floats(5, 12) * np.repeat(kept(3, 12), 2, axis=0)[:5]
    alternate = floats(3, 12) * kept(3, 12) * (np.arange(12, dtype="float32") % 4 == 1)
    return [unary("relu", biased(conv(x, filter[:, :, None, None]))) for filter in (single, paired, alternate)]


def rounded(x, scale):
    inputs = {"X": x, "InScale": np.array([scale], np.float32)}
    return add("fake_quantize_dequantize_moving_average_abs_max", inputs, spare="OutScale", is_test=True)


def rounded_weights(x, array, axis):
    found = np.abs(array).max(tuple(other for other in range(array.ndim) if other != axis))
    type = "fake_channel_wise_quantize_dequantize_abs_max"
    return add(type, {"X": stored(x.block, array)}, spare="OutScale", quant_axis=axis, found=found)


def int8_conv(x, scale, filter=None, axis=0, **settings):
    filter = weights(x, 4, 4 // settings.get("groups", 1), 3, 3) if filter is None else filter
    return conv(rounded(x, scale), rounded_weights(x, filter, axis), filter.shape[2], **settings)


def int8_linear(x, size=4):
    product = add("matmul_v2", {"X": x, "Y": rounded_weights(x, weights(x, x.shape[-1], size), 1)})
    return biased(product, len(x.shape) - 1)


def trained_in_int8(x):
    y = unary("relu", normalised(int8_conv(x, 1.8)))
    y = unary("relu6", biased(int8_conv(y, 5, groups=4, type="depthwise_conv2d")))
    return int8_linear(rounded(pooled(y), 3), 3), y


def transposed_in_int8(x):
    return biased(int8_conv(x, 2, axis=1, type="conv2d_transpose"))


def pruned_in_int8(x):
    single = floats(4, 4, 1, 1) * np.eye(4, dtype="float32")[::-1, :, None, None]
    paired = floats(4, 4, 1, 1) * np.kron([[1, 0, 0, 1], [0, 1, 0, 0]], [[1], [1]]).astype("float32")[:, :, None, None]
    return biased(int8_conv(unary("relu", biased(int8_conv(x, 2, single))), 3, paired))


def frozen_in_int8(x):
    """The older form: integer weights, and a dequantisation after each convolution."""
    for seed, largest in enumerate((1.9, 3.8)):
        scale = stored(x.block, np.array([largest], np.float32))
        x = add("fake_quantize_moving_average_abs_max", {"X": x, "InScale": scale}, spare="OutScale", is_test=True)
        x = conv(x, ints(4, 4, 3, 3, low=-127, high=128, dtype="float32", seed=seed), 3)
        x = unary("relu", biased(add("fake_dequantize_max_abs", {"X": x, "Scale": scale}, max_range=127 * 127 / 0.4)))
    return x


def linear_in_int8(x):
    def step(type, x, scale, zero, axis):
        return add(type, {"X": x, "Scale": scale, "ZeroPoint": zero}, "Y", quant_axis=axis)

    scale, zero = (stored(x.block, np.array([number], np.float32)) for number in (2.1, 0))
    x = step("dequantize_linear", step("quantize_linear", x, scale, zero, -1), scale, zero, -1)
    levels = stored(x.block, ints(4, 4, 3, 3, low=-127, high=128, dtype="int8"))
    levels.desc.set_dtype(x.dtype)  # As Paddle's quantiser leaves it.
    return biased(conv(x, step("dequantize_linear", levels, floats(4, low=0.2), np.zeros(4, np.float32), 0), 3))


def attention_in_int8(x, mask):
    x = rounded(x, 2)
    queries, keys, values = (transposed(reshaped(int8_linear(x, 6), 0, 0, 2, 3), 0, 2, 1, 3) for _ in range(3))
    queries = unary("scale", queries, scale=0.6)
    scores = add("matmul_v2", {"X": rounded(queries, 1.5), "Y": rounded(keys, 2.5)}, trans_y=True)
    shares = unary("softmax", binary("add", scores, mask), axis=-1)
    shares = unary("dropout", shares, spare="Mask", is_test=True, dropout_implementation="upscale_in_train")
    return add("matmul_v2", {"X": rounded(shares, 0.9), "Y": rounded(values, 2.2)})


def on_a_grid(bits):
    """Its weights survive being quantised to so many bits, so that Paddle's answers still hold."""

    def exact(*shape, axis):
        largest = 2 ** (bits - 1) - 1
        levels = ints(*shape, low=-largest, high=largest, dtype="float32")
        np.moveaxis(levels, axis, -1)[(0,) * (len(shape) - 1)] = largest
        return levels / largest * floats(shape[axis], low=0.2).reshape(-1, *[1] * (len(shape) - axis - 1))

    def build(x):
        y = unary("relu", biased(conv(x, exact(4, 4, 3, 3, axis=0), 3)))
        return biased(add("mul", {"X": pooled(y), "Y": exact(4, 4, axis=1)}))

    return build


CASES = [
    net("classifier", classifier, [IMAGE], [floats(2, 4, 3, 7)], on="paddle1"),
    net("activations", activations, [IMAGE], on="paddle1"),
    net("arithmetic", arithmetic, [IMAGE, floats(1, 4, 5, 6, seed=1)], on="paddle1"),
    net("products", products, [floats(2, 3, 4)], on="paddle2"),
    net("tagger", tagger, [Lod(ints(5, 1, low=0, high=7), [[0, 2, 5]])], on="paddle1"),
    net("counted", counted, [floats(2, 3), np.array([3])], [floats(2, 3), np.array([0])], on="paddle1"),
    net("rewritten", rewritten, [IMAGE], on="paddle2"),
    net("no rank", lambda x: unary("tanh", x), [floats(2, 3, 2)], on="paddle1"),
    net("pruned", pruned, [floats(1, 12, 2, 3)], on="paddle2"),
    net("trained in int8", trained_in_int8, [IMAGE], on="paddle2"),
    net("transposed in int8", transposed_in_int8, [IMAGE], on="paddle2"),
    net("pruned in int8", pruned_in_int8, [IMAGE], on="paddle2"),
    net("frozen in int8", frozen_in_int8, [IMAGE], on="paddle1"),
    net("linear in int8", linear_in_int8, [IMAGE], on="paddle2"),
    net("attention in int8", attention_in_int8, [floats(1, 5, 4), floats(1, 1, 1, 5)], on="paddle2"),
    net("8-bit grid", on_a_grid(8), [IMAGE], on="paddle1"),
    net("16-bit grid", on_a_grid(16), [IMAGE], on="paddle1"),
    *(optimised("lite.paddle1:classifier", places) for places in ("arm", "opencl", "x86")),
    optimised("lite.paddle1:classifier", "arm", fp16=True),
    optimised("lite.paddle1:classifier", "arm", meta=1),
    optimised("lite.paddle1:classifier", "opencl", protobuf=True),
    optimised("lite.paddle1:classifier", "arm", wheel="2.6"),
    optimised("lite.paddle1:classifier", "opencl", wheel="2.6"),
    optimised("lite.paddle1:classifier", "arm", wheel="2.7"),
    *(optimised("lite.paddle1:activations", places) for places in ("arm", "opencl")),
    *(optimised("lite.paddle1:arithmetic", places) for places in ("arm", "opencl", "x86_opencl")),
    *(optimised("lite.paddle2:products", places) for places in ("arm", "opencl", "x86")),
    optimised("lite.paddle1:tagger", "arm"),
    optimised("lite.paddle1:tagger", "arm", wheel="2.6"),
    optimised("lite.paddle1:counted", "arm"),
    optimised("lite.paddle1:counted", "arm", wheel="2.10"),
    *(optimised("lite.paddle2:rewritten", places) for places in ("arm", "opencl")),
    optimised("lite.paddle1:no rank", "arm", wheel="2.6"),
    optimised("lite.paddle2:pruned", "arm", sparse=True),
    *(optimised("lite.paddle2:trained in int8", places) for places in ("arm", "x86")),
    optimised("lite.paddle2:trained in int8", "arm", protobuf=True),
    optimised("lite.paddle2:transposed in int8", "arm"),
    optimised("lite.paddle2:pruned in int8", "arm", sparse=True),
    optimised("lite.paddle1:frozen in int8", "arm"),
    optimised("lite.paddle1:frozen in int8", "arm", wheel="2.6"),
    optimised("lite.paddle2:linear in int8", "arm"),
    optimised("lite.paddle2:attention in int8", "arm"),
    optimised("lite.paddle1:8-bit grid", "arm", weight_bits=8),
    optimised("lite.paddle1:8-bit grid", "opencl", weight_bits=8),
    optimised("lite.paddle1:16-bit grid", "arm", weight_bits=16),
    optimised("lite.paddle1:16-bit grid", "arm", weight_bits=16, protobuf=True),
]
