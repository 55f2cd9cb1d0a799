"""The rest of BVLC Caffe's layers and settings."""

import numpy as np
from cases import caffe, floats, ints, layer

IMAGE, OTHER_IMAGE, TWIN = floats(2, 4, 7, 6), floats(1, 4, 5, 9), floats(2, 4, 7, 6, seed=1)
POSITIVE, TIED = floats(2, 3, 4, low=0.5), ints(2, 4, 3, 2, low=0, high=3, dtype="float32")
SCORES, LABELS = floats(6, 4), ints(6, low=0, high=4, dtype="float32")
PIXEL_LABELS = ints(2, 1, 7, 6, low=0, high=4, dtype="float32")
STEPS, GOES_ON = floats(4, 2, 3), np.float32([[0, 0], [1, 1], [1, 0], [1, 1]])
BLOCKS = {"Deconvolution": "convolution", "Im2col": "convolution", "LSTM": "recurrent", "RNN": "recurrent"}
BLOCKS.update(BatchNorm="batch_norm", HingeLoss="hinge_loss", SoftmaxWithLoss="loss", SigmoidCrossEntropyLoss="loss")
BLOCKS.update(ContrastiveLoss="contrastive_loss", DummyData="dummy_data")


def of(type: str, settings: str, *inputs: np.ndarray, tops: str = "out", refused: bool = False):
    """One layer. Without inputs it runs on images of two sizes."""
    parameters = settings and f"{BLOCKS.get(type, type.lower())}_param {{ {settings} }}"
    net = layer(type, parameters, " ".join("xyz"[: len(inputs) or 1]), tops)
    runs = [inputs] if inputs else [[IMAGE], [OTHER_IMAGE]]
    return caffe(f"{type} {settings or 'plain'} to {tops}", net, *runs, refused=refused)


STATES = layer("Slice", "slice_param { axis: 0 }", "z", "hidden memory")
EXPOSED = "recurrent_param { num_output: 5 expose_hidden: true }"

CASES = [
    of("AbsVal", ""),
    of("BNLL", "", floats(3, 5, low=-100, high=100)),
    of("ELU", "alpha: 0.4"),
    of("Threshold", "threshold: 1", TIED),
    of("Exp", "base: 2 scale: 0.5 shift: 1"),
    of("Log", "base: 10 scale: 2 shift: 1", POSITIVE),
    of("Power", "scale: -2 shift: 1"),
    of("Power", "power: 3 shift: 0.5"),
    of("Power", "power: -0.5 scale: 2", POSITIVE),
    of("Power", "power: 1.3", POSITIVE),
    of("Power", "power: 0 scale: 0"),
    of("Bias", ""),
    of("Bias", "axis: 0 num_axes: 2", IMAGE),
    of("Bias", "axis: -2", IMAGE, floats(7, 6)),
    of("Embed", "input_dim: 4 num_output: 3", TIED),
    of("Embed", "input_dim: 4 num_output: 3 bias_term: false", LABELS),
    of("Reduction", ""),
    of("Reduction", "operation: ASUM axis: 1"),
    of("Reduction", "operation: SUMSQ axis: -1 coeff: 0.5"),
    of("Reduction", "operation: MEAN axis: 2"),
    of("ArgMax", "", TIED),
    of("ArgMax", "axis: 1", TIED),
    of("ArgMax", "top_k: 3 out_max_val: true", TIED),
    of("ArgMax", "top_k: 2 axis: -2", TIED),
    of("ArgMax", "top_k: 2 axis: 1 out_max_val: true"),
    of("BatchNorm", "use_global_stats: false"),
    of("BatchNorm", "", SCORES),
    of("MVN", ""),
    of("MVN", "across_channels: true eps: 0.1"),
    of("MVN", "normalize_variance: false"),
    of("LRN", "local_size: 3 alpha: 0.5 k: 2"),
    of("LRN", "local_size: 5 beta: 0.6"),
    of("LRN", "local_size: 3 k: 5 norm_region: WITHIN_CHANNEL"),
    of("LRN", "local_size: 2", refused=True),
    of("Slice", "", tops="a b"),
    of("Slice", "axis: -1 slice_point: [1, 4]", tops="a b c"),
    of("Slice", "slice_dim: 2 slice_point: 2", tops="a b"),
    of("Slice", "", tops="a b c", refused=True),
    of("Split", "", tops="a b"),
    of("Tile", "tiles: 3"),
    of("Tile", "axis: -1 tiles: 2"),
    of("BatchReindex", "", IMAGE, np.float32([1, 1, 0])),
    of("Filter", "", SCORES, LABELS, np.float32([1, 0, 0, 2, 0, -1]), tops="a b"),
    of("Im2col", "kernel_h: 2 kernel_w: 3 stride: 2 pad: 1 dilation: 2"),
    of("Convolution", "num_output: 3 kernel_size: 2 axis: 2", IMAGE),
    of("Convolution", "num_output: 3 kernel_size: [2, 1, 3] pad: 1 stride: [1, 2, 1]", floats(1, 2, 4, 5, 4)),
    of("Convolution", "num_output: 3 kernel_size: 3", IMAGE, TWIN, tops="a b"),
    of("Deconvolution", "num_output: 4 kernel_size: 4 stride: 2 pad: 1 group: 4 bias_term: false"),
    of("Deconvolution", "num_output: 2 kernel_size: 3 stride: 2", floats(2, 3, 5)),
    of("Pooling", "kernel_size: 2 stride: 2", tops="out mask"),
    of("Pooling", "kernel_size: 2 pad: 1", TIED, tops="out mask"),
    of("Pooling", "kernel_size: 2 stride: 2 pad: 1"),
    of("Pooling", "kernel_size: 3 stride: 2 pool: AVE"),
    of("Pooling", "kernel_size: 3 stride: 2 pad: 1 pool: AVE"),
    of("Pooling", "kernel_size: 1 stride: 3", floats(1, 2, 5, 8)),
    of("Pooling", "global_pooling: true"),
    of("Pooling", "kernel_size: 2 pad: 2", refused=True),
    of("SPP", "pyramid_height: 2"),
    of("SPP", "pyramid_height: 3 pool: AVE", floats(1, 2, 11, 8)),
    of("LSTM", "num_output: 5", STEPS, GOES_ON),
    of("LSTM", "num_output: 2", STEPS, GOES_ON, floats(2, 6)),
    of("RNN", "num_output: 5", STEPS, GOES_ON),
    of("RNN", "num_output: 2", STEPS, GOES_ON, floats(2, 6)),
    of("RNN", "num_output: 5 expose_hidden: true", STEPS, GOES_ON[::-1], floats(1, 2, 5), tops="out last"),
    caffe(
        "LSTM with its states exposed",
        STATES + layer("LSTM", EXPOSED, "x y hidden memory", "out last_hidden last_memory"),
        [STEPS, GOES_ON[::-1], floats(2, 2, 5)],
    ),
    of("LSTMUnit", "", floats(1, 2, 3), floats(1, 2, 12), np.float32([[0, 1]]), tops="memory hidden"),
    of("Accuracy", "", SCORES, LABELS),
    of("Accuracy", "top_k: 2 ignore_label: 1", IMAGE, PIXEL_LABELS, tops="all each"),
    of("SoftmaxWithLoss", "", SCORES, LABELS),
    of("SoftmaxWithLoss", "ignore_label: 2", IMAGE, PIXEL_LABELS),
    of("SoftmaxWithLoss", "ignore_label: 2 normalization: FULL", IMAGE, PIXEL_LABELS),
    of("SoftmaxWithLoss", "normalize: false", IMAGE, PIXEL_LABELS),
    of("SigmoidCrossEntropyLoss", "", SCORES, floats(6, 4, low=0, high=1)),
    of("SigmoidCrossEntropyLoss", "ignore_label: 2 normalization: VALID", floats(2, 4, 3, 2), TIED),
    of("MultinomialLogisticLoss", "", floats(6, 4, low=0, high=1), LABELS),
    of("InfogainLoss", "", SCORES, LABELS, floats(1, 1, 4, 4)),
    of("HingeLoss", "", SCORES, LABELS),
    of("HingeLoss", "norm: L2", SCORES, LABELS),
    of("EuclideanLoss", "", IMAGE, TWIN),
    of("ContrastiveLoss", "margin: 4", SCORES, floats(6, 4, seed=1), LABELS % 2),
    of("ContrastiveLoss", "margin: 9 legacy_version: true", SCORES, floats(6, 4, seed=1), LABELS % 2),
    caffe("Silence", layer("Slice", "", "x", "a b") + layer("Silence", "", "a", ""), [IMAGE]),
    caffe(
        "Parameter",
        layer("Parameter", "parameter_param { shape { dim: [6, 4] } }", "", "p") + layer("Eltwise", "", "x p"),
        [SCORES],
    ),
    caffe(
        "DummyData",
        layer("DummyData", "dummy_data_param { shape { dim: [6, 2] } data_filler { value: 3 } }", "", "p")
        + layer("Concat", "", "x p"),
        [SCORES],
    ),
]
