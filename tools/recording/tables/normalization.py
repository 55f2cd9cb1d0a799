"""Normalisation over batches, layers, instances, groups and neighbouring channels."""

from cases import Lod, Weight, floats, net, op

EVERY, LATER = "paddle1 paddle2 paddle3", "paddle2 paddle3"
IMAGE, LAST = floats(2, 4, 3, 2), floats(2, 3, 2, 4)
RESULTS = ("Y", "SavedMean", "SavedVariance", "ReserveSpace")
AFFINE = {"Scale": Weight(floats(4)), "Bias": Weight(floats(4, seed=1))}


def batch_norm(name, x, **attributes):
    """Paddle insists that the running statistics are written back to their variables, which `op` can't say."""

    def build(x, *vectors):
        inputs = dict(zip(("Scale", "Bias", "Mean", "Variance"), vectors), X=x)
        outputs = {slot: x.block.create_var(dtype="float32") for slot in RESULTS}
        outputs.update(MeanOut=inputs["Mean"], VarianceOut=inputs["Variance"])
        x.block.append_op(type="batch_norm", inputs=inputs, outputs=outputs, attrs={"is_test": True, **attributes})
        return outputs["Y"]

    vectors = [floats(4, low=0.1, seed=seed) for seed in range(4)]
    return net(f"batch_norm {name}", build, [x, *vectors], on="paddle1 paddle2")


def plain_batch_norm(x, mean, variance):
    import paddle

    return paddle.nn.functional.batch_norm(x, mean, variance, None, None)


CASES = [
    batch_norm("rows with lod", Lod(floats(3, 4), [[0, 1, 3]])),
    batch_norm("nhwc", LAST, data_layout="NHWC", epsilon=1e-3),
    net("batch_norm no scale or bias", plain_batch_norm, [IMAGE, floats(4), floats(4, low=0.1)], on="paddle3"),
    batch_norm("global statistics", IMAGE, is_test=False, use_global_stats=True),
    batch_norm("batch statistics", IMAGE, trainable_statistics=True),
    batch_norm("batch statistics nhwc", LAST, is_test=False, data_layout="NHWC"),
    op("layer_norm", "last axis", {"X": LAST, **AFFINE}, "Y Mean Variance", begin_norm_axis=3, on=EVERY),
    op("layer_norm", "two axes", {"X": IMAGE, "Bias": Weight(floats(6))}, "Y Mean Variance", begin_norm_axis=2),
    op("instance_norm", "", {"X": IMAGE, **AFFINE}, "Y SavedMean SavedVariance", on=EVERY),
    op("instance_norm", "no scale or bias", {"X": floats(2, 3, 5)}, "Y", on="paddle2"),
    op("group_norm", "", {"X": IMAGE, **AFFINE}, "Y Mean Variance", groups=2, on=EVERY),
    op("group_norm", "nhwc", {"X": LAST, "Scale": AFFINE["Scale"]}, "Y Mean Variance", groups=2, data_layout="NHWC"),
    op("group_norm", "rows", {"X": floats(3, 6)}, "Y", groups=2, on=LATER),
    op("affine_channel", "nchw", {"X": IMAGE, **AFFINE}, data_layout="NCHW"),
    op("affine_channel", "default layout", {"X": floats(1, 4, 2, 4), **AFFINE}),
    op("lrn", "", {"X": IMAGE}, "Out MidOut", n=3, k=1.5, alpha=0.3),
    op("lrn", "nhwc", {"X": LAST}, n=5, alpha=0.2, beta=0.5, data_format="NHWC"),
]
