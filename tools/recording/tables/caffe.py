"""Caffe's everyday layers."""

from cases import caffe, floats, layer


def convolution(name: str, settings: str, type: str = "Convolution"):
    return caffe(f"{type} {name}", layer(type, f"convolution_param {{ {settings} }}"), IMAGE, OTHER_IMAGE)


def pooling(name: str, settings: str):
    return caffe(f"Pooling {name}", layer("Pooling", f"pooling_param {{ {settings} }}"), IMAGE, OTHER_IMAGE)


def crop(name: str, settings: str, *shape: int, refused: bool = False):
    net = layer("Crop", f"crop_param {{ {settings} }}", "x y")
    return caffe(f"Crop {name}", net, [*IMAGE, floats(*shape)], refused=refused)


def single(type: str, name: str, parameters: str = "", refused: bool = False):
    return caffe(f"{type} {name}", layer(type, parameters), IMAGE, refused=refused)


IMAGE, OTHER_IMAGE = [floats(2, 4, 7, 6)], [floats(1, 4, 4, 9)]
PAIR = [*IMAGE, floats(2, 4, 7, 6, seed=1)]
BLOCK = (
    layer("Convolution", "convolution_param { num_output: 5 kernel_size: 3 bias_term: false }")
    + layer("BatchNorm", "", "out")
    + layer("Scale", "scale_param { bias_term: true }", "out")
    + layer("PReLU", "", "out")
    + layer("Dropout", "dropout_param { dropout_ratio: 0.3 }", "out")
)

CASES = [
    crop("without offsets", "", 1, 1, 3, 4),
    crop("with one offset", "axis: 1 offset: 1", 5, 2, 3, 4),
    crop("with an offset for each axis", "axis: -3 offset: [0, 4, 2]", 2, 4, 3, 4),
    crop("on the last axis", "axis: -1 offset: 5", 9, 9, 9, 1),
    crop("past the end", "offset: 3", 2, 4, 3, 4, refused=True),
    crop("with too few offsets", "axis: 1 offset: [1, 1]", 2, 2, 3, 4, refused=True),
    crop("on no such axis", "axis: 4", 2, 2, 3, 4, refused=True),
    crop("to fewer axes", "", 2, 2, 3, refused=True),
    convolution("strided", "num_output: 3 kernel_size: 3 stride: 2 pad: 1"),
    convolution("by height and width", "num_output: 3 kernel_h: 3 kernel_w: 1 stride_h: 1 stride_w: 2 pad_h: 2"),
    convolution("grouped and dilated", "num_output: 6 kernel_size: [2, 3] group: 2 dilation: 2 pad: 1"),
    convolution("depthwise", "num_output: 4 kernel_size: 3 group: 4 pad: 1 bias_term: false engine: CAFFE"),
    convolution("overlapping", "num_output: 3 kernel_size: 4 stride: 2 pad: 1", "Deconvolution"),
    convolution("grouped and dilated", "num_output: 4 kernel_size: 2 stride: 3 group: 2 dilation: 2", "Deconvolution"),
    caffe(
        "Convolution in 1-D",
        layer("Convolution", "convolution_param { num_output: 2 kernel_size: 2 }"),
        [floats(2, 3, 5)],
    ),
    pooling("rounds up", "pool: MAX kernel_size: 3 stride: 2"),
    pooling("clips its last window", "pool: AVE kernel_size: 3 stride: 3 pad: 2"),
    pooling("pads one axis", "pool: AVE kernel_h: 3 kernel_w: 2 stride: 2 pad_h: 1 pad_w: 0"),
    pooling("global", "pool: AVE global_pooling: true"),
    single("InnerProduct", "flat", "inner_product_param { num_output: 3 }"),
    single("InnerProduct", "transposed", "inner_product_param { num_output: 3 axis: -2 transpose: true }"),
    single("BatchNorm", "on the input", "batch_norm_param { eps: 0.01 }"),
    single("Scale", "to the end", "scale_param { axis: 2 num_axes: -1 bias_term: true }"),
    single("Scale", "by a scalar", "scale_param { num_axes: 0 }"),
    single("ReLU", "plain"),
    single("ReLU", "steep", "relu_param { negative_slope: 1.5 }"),
    single("PReLU", "shared", "prelu_param { channel_shared: true }"),
    single("Sigmoid", "plain"),
    single("TanH", "plain"),
    single("Softmax", "over channels"),
    single("Softmax", "over rows", "softmax_param { axis: -2 }"),
    single("Flatten", "in the middle", "flatten_param { axis: 1 end_axis: 2 }"),
    single("Reshape", "copies and infers", "reshape_param { shape { dim: [0, -1, 0] } }"),
    single("Reshape", "one axis", "reshape_param { shape { dim: [2, -1] } axis: 1 num_axes: 1 }"),
    single("Reshape", "appends", "reshape_param { shape { dim: 1 } axis: -1 }"),
    single("Reshape", "to another count", "reshape_param { shape { dim: [5, -1] } }", refused=True),
    caffe("Eltwise weighted", layer("Eltwise", "eltwise_param { coeff: [2, -1, 0.5] }", "x y x"), PAIR),
    caffe("Eltwise product", layer("Eltwise", "eltwise_param { operation: PROD }", "x y"), PAIR),
    caffe("Eltwise maximum", layer("Eltwise", "eltwise_param { operation: MAX }", "x y"), PAIR),
    caffe("Scale by a bottom", layer("Scale", "scale_param { axis: 0 }", "x y"), [*IMAGE, floats(2, 4)]),
    caffe(
        "Scale doesn't broadcast",
        layer("Scale", "scale_param { axis: 0 }", "x y"),
        [*IMAGE, floats(1, 4)],
        refused=True,
    ),
    caffe("Concat of rows", layer("Concat", "concat_param { axis: -2 }", "x y"), PAIR),
    caffe("Concat that doesn't fit", layer("Concat", "", "x y"), [*IMAGE, *OTHER_IMAGE], refused=True),
    caffe("a block in place", BLOCK, IMAGE, OTHER_IMAGE),
    caffe("a layer for training", layer("ReLU") + layer("Sigmoid", "include { phase: TRAIN }", "out"), IMAGE),
]
