"""Whole Caffe nets: the old syntaxes, shared weights, layers in place, phases, and nets that users resize."""

from cases import blobs, caffe, floats, layer

IMAGE, OTHER_IMAGE = [floats(2, 3, 9, 8)], [floats(1, 3, 14, 11)]
SCALE = "scale_param { bias_term: true }"

V1 = """
layers { name: "conv" type: CONVOLUTION bottom: "x" top: "conv" blobs_lr: 1 blobs_lr: 2 weight_decay: 1
  convolution_param { num_output: 4 kernel_size: 3 pad: 1 weight_filler { type: "xavier" } } }
layers { name: "relu" type: RELU bottom: "conv" top: "conv" }
layers { name: "norm" type: LRN bottom: "conv" top: "norm" lrn_param { local_size: 3 } }
layers { name: "pool" type: 17 bottom: "norm" top: "pool" pooling_param { pool: AVE kernel_size: 3 stride: 2 } }
layers { name: "drop" type: DROPOUT bottom: "pool" top: "pool" }
layers { name: "fc" type: INNER_PRODUCT bottom: "pool" top: "fc" inner_product_param { num_output: 5 } }
layers { name: "prob" type: SOFTMAX bottom: "fc" top: "prob" }
"""
V1_SHARING = """
layers { name: "a" type: INNER_PRODUCT bottom: "x" top: "a" param: "w" param: "b"
  inner_product_param { num_output: 3 } }
layers { name: "b" type: INNER_PRODUCT bottom: "a" top: "b" param: "w" param: "b"
  inner_product_param { num_output: 3 } }
"""
V0 = """
layers { layer { name: "pad" type: "padding" pad: 2 } bottom: "x" top: "pad" }
layers { layer { name: "conv" type: "conv" num_output: 4 kernelsize: 3 stride: 2 biasterm: false blobs_lr: 1. }
  bottom: "pad" top: "conv" }
layers { layer { name: "relu" type: "relu" } bottom: "conv" top: "conv" }
layers { layer { name: "pool" type: "pool" pool: MAX kernelsize: 3 stride: 2 } bottom: "conv" top: "pool" }
layers { layer { name: "norm" type: "lrn" local_size: 3 alpha: 0.1 beta: 0.5 } bottom: "pool" top: "norm" }
layers { layer { name: "fc" type: "innerproduct" num_output: 5 } bottom: "norm" top: "fc" }
layers { layer { name: "drop" type: "dropout" dropout_ratio: 0.4 } bottom: "fc" top: "fc" }
"""


def convolution(settings: str, bottom: str, top: str, more: str = "", type: str = "Convolution") -> str:
    return layer(type, f"convolution_param {{ {settings} }} {more}", bottom, top)


def normalised(settings: str, bottom: str, top: str) -> str:
    tail = layer("BatchNorm", "", top, top) + layer("Scale", SCALE, top, top) + layer("ReLU", "", top, top)
    return convolution(f"{settings} bias_term: false", bottom, top) + tail


SHARED = 'param { name: "filter" } param { name: "offset" }'
RESIDUAL = (
    normalised("num_output: 8 kernel_size: 3 pad: 1", "x", "stem")
    + layer("Pooling", "pooling_param { kernel_size: 3 stride: 2 }", "stem", "pooled")
    + normalised("num_output: 8 kernel_size: 3 pad: 1 group: 8", "pooled", "depthwise")
    + normalised("num_output: 8 kernel_size: 1", "depthwise", "pointwise")
    + layer("Eltwise", "", "pooled pointwise", "sum")
    + layer("Pooling", "pooling_param { pool: AVE global_pooling: true }", "sum", "features")
    + layer("InnerProduct", "inner_product_param { num_output: 5 }", "features", "scores")
    + layer("Softmax", "", "scores")
)
SEGMENTER = (
    convolution("num_output: 4 kernel_size: 3 pad: 3", "x", "features")
    + layer("PReLU", "", "features", "features")
    + layer("Pooling", "pooling_param { kernel_size: 2 stride: 2 }", "features", "pooled")
    + convolution("num_output: 2 kernel_size: 4 stride: 2", "pooled", "large", type="Deconvolution")
    + layer("Crop", "crop_param { offset: 3 }", "large x", "scores")
    + layer("Softmax", "", "scores")
)

CASES = [
    caffe("V1", V1, IMAGE),
    caffe("V1 with shared weights", V1_SHARING, [floats(2, 3, 1, 1)]),
    caffe("V0", V0, IMAGE),
    caffe("a residual classifier", RESIDUAL, IMAGE, OTHER_IMAGE),
    caffe("a segmenter", SEGMENTER, IMAGE, OTHER_IMAGE, [floats(1, 3, 6, 13)]),
    caffe(
        "shared weights",
        convolution("num_output: 3 kernel_size: 3", "x", "a", SHARED)
        + convolution("num_output: 3 kernel_size: 3 dilation: 2", "a", "b", SHARED),
        IMAGE,
        OTHER_IMAGE,
    ),
    caffe("blobs in the prototxt", layer("Scale", f"{SCALE} {blobs(floats(3), floats(3, seed=1))}"), IMAGE),
    caffe(
        "in place on a view",
        layer("TanH", "", "x", "a")
        + layer("Flatten", "", "a", "flat")
        + layer("ReLU", "", "flat", "flat")
        + layer("AbsVal", "", "a"),
        IMAGE,
    ),
    caffe(
        "a layer that saves its bottoms",
        layer("HDF5Output", 'hdf5_output_param { file_name: "saved.h5" }', "x x", "") + layer("ReLU"),
        IMAGE,
    ),
    caffe(
        "stages and levels",
        'state { stage: "deploy" }\n'
        + layer("TanH", 'include { stage: "deploy" }')
        + layer("ReLU", 'include { not_stage: "deploy" }', "out")
        + layer("Sigmoid", "include { min_level: 1 }", "out")
        + layer("ELU", "exclude { phase: TRAIN }", "out"),
        IMAGE,
    ),
]
