"""Priors, box coding, suppression, proposals and regions of interest."""

import numpy as np
from cases import Lod, floats, int32, op

ALL, NEW = "paddle1 paddle2 paddle3", "paddle2 paddle3"
VARIANCES = [0.1, 0.15, 0.2, 0.25]


def boxes(*shape, span=1.0, seed=0):
    near = floats(*shape, 2, low=0, high=0.5 * span, seed=seed)
    return np.concatenate([near, near + floats(*shape, 2, low=0.1 * span, high=0.6 * span, seed=seed + 1)], -1)


def chances(*shape, seed=0):
    return floats(*shape, low=0, high=1, seed=seed)


def rows(*items):
    return np.array(items, np.float32)


def polygons(count, corners):
    """Star-shaped, so that their edges don't cross."""
    angles = (np.arange(corners) + floats(count, corners, low=0, high=0.8)) * 2 * np.pi / corners
    rays = np.stack([np.cos(angles), np.sin(angles)], -1) * floats(count, corners, 1, low=2, high=5)
    return (rays + floats(count, 1, 2, low=5, high=10)).reshape(1, count, -1).astype(np.float32)


def flat_polygons(count):
    """Lines and points, without any area. Each comes twice."""
    ends = np.tile(floats(count // 2, 2, 2, low=0, high=300), (2, 1, 1))
    ends[::5, 1] = ends[::5, 0]
    return ends[:, [0, 1, 1, 0]].reshape(1, count, 8)


def maker(type, outputs, inputs, on="paddle1 paddle2", **defaults):
    """Makes cases of one operator that differ in a few inputs and attributes. None leaves an input out."""

    def case(name, changes=None, outputs=outputs, on=on, **attributes):
        operands = {slot: x for slot, x in {**inputs, **(changes or {})}.items() if x is not None}
        return op(type, name, operands, outputs, on=on, **{**defaults, **attributes})

    return case


MAPS = {"Input": floats(1, 1, 2, 3), "Image": np.zeros((1, 1, 30, 41), np.float32)}
prior = maker("prior_box", "Boxes Variances", MAPS, min_sizes=[4.5, 9.0], aspect_ratios=[2.0], variances=VARIANCES)
dense = maker(
    "density_prior_box",
    "Boxes Variances",
    MAPS,
    fixed_sizes=[8.0, 21.0],
    fixed_ratios=[1.0, 2.0],
    densities=[3, 1],
    variances=VARIANCES,
)
anchor = maker("anchor_generator", "Anchors Variances", {"Input": floats(1, 1, 2, 3)}, variances=VARIANCES)

INFO = rows([20, 31, 2], [15, 12, 0.8])
clip = maker(
    "box_clip", "Output", {"Input": Lod(floats(5, 4, low=-5, high=25), [[0, 2, 5]]), "ImInfo": INFO}, "paddle2"
)
encode = maker(
    "box_coder", "OutputBox", {"PriorBox": boxes(3, span=9), "TargetBox": Lod(boxes(2, span=9), [[0, 1, 2]])}
)
decode = maker(
    "box_coder", "OutputBox", {"PriorBox": boxes(3), "TargetBox": floats(2, 3, 4)}, code_type="decode_center_size"
)
iou = maker("iou_similarity", "Out", {"X": Lod(boxes(3, span=9), [[0, 1, 3]]), "Y": boxes(4, span=9)})
yolo = maker(
    "yolo_box",
    "Boxes Scores",
    {"X": floats(2, 14, 2, 3), "ImgSize": int32(50, 70, 90, 40).reshape(2, 2)},
    anchors=[10, 13, 33, 23],
    class_num=2,
    conf_thresh=0.4,
    downsample_ratio=16,
)

SHARED = {"BBoxes": boxes(2, 12), "Scores": chances(2, 3, 12)}
ROWS = {"BBoxes": Lod(boxes(12, 3, span=20), [[0, 5, 12]]), "Scores": chances(12, 3)}
POINTS = rows([1, 1, 1, 1], [1, 1, 1, 1], [0, 0, 4, 4], [3, 3, 1, 1], [4, 0, 8, 4], [0, 0, 4, 2], [2, 9, 2, 12])
PICKING = {"score_threshold": 0.2, "nms_top_k": 8, "keep_top_k": 7}
multi = maker("multiclass_nms", "Out", SHARED, "paddle2", **PICKING)
multi2 = maker("multiclass_nms2", "Out Index", SHARED, **PICKING)
multi3 = maker("multiclass_nms3", "Out Index NmsRoisNum", SHARED, NEW, **PICKING)
matrix = maker("matrix_nms", "Out Index", SHARED, **PICKING)
nms = maker("nms", "KeepBoxesIdxs", {"Boxes": boxes(20)}, NEW, iou_threshold=0.3)
retina = maker(
    "retinanet_detection_output",
    "Out",
    {
        "BBoxes": [floats(2, n, 4, low=-0.5, high=0.5) for n in (6, 3)],
        "Scores": [chances(2, n, 2) for n in (6, 3)],
        "Anchors": [boxes(n, span=20) for n in (6, 3)],
        "ImInfo": INFO,
    },
    nms_threshold=0.4,
    nms_eta=1.0,
    **PICKING,
)

RPN = {
    "Scores": chances(2, 2, 2, 3),
    "BboxDeltas": floats(2, 8, 2, 3),
    "Anchors": boxes(2, 3, 2, span=20),
    "Variances": floats(2, 3, 2, 4, low=0.1, high=0.6),
}
PROPOSING = {"pre_nms_topN": 9, "post_nms_topN": 4, "nms_thresh": 0.4, "min_size": 3.0, "eta": 1.0}
propose = maker("generate_proposals", "RpnRois RpnRoiProbs", {**RPN, "ImInfo": INFO}, **PROPOSING)
propose2 = maker(
    "generate_proposals_v2", "RpnRois RpnRoiProbs RpnRoisNum", {**RPN, "ImShape": INFO[:, :2]}, NEW, **PROPOSING
)
SIZED = rows([0, 0, 15, 15], [0, 0, 99, 99], [9, 9, 1, 1], [1, 1, 32, 32], [0, 0, 31, 30], [2, 2, 18, 18])
spread = maker(
    "distribute_fpn_proposals",
    {"MultiFpnRois": 4, "RestoreIndex": 1},
    {"FpnRois": Lod(SIZED, [[0, 4, 6]])},
    min_level=2,
    max_level=5,
    refer_level=3,
    refer_scale=16,
)
LEVELS = [[0, 1, 4]], [[0, 3, 5]]
collect = maker(
    "collect_fpn_proposals",
    "FpnRois",
    {
        "MultiLevelRois": [Lod(boxes(lod[0][-1]), lod) for lod in LEVELS],
        "MultiLevelScores": [Lod(chances(lod[0][-1], 1), lod) for lod in LEVELS],
    },
    post_nms_topN=6,
)

REGIONS = rows([1, 1, 9, 7], [-6, -5, 3, 4], [2.5, 3.5, 2.75, 3.75], [8, 5, 25, 21], [40, 40, 50, 50])
CUT = {"X": floats(2, 6, 6, 7), "ROIs": Lod(REGIONS, [[0, 2, 5]])}
COUNTED = {"ROIs": REGIONS, "RoisNum": int32(0, 5)}
BINS = {"pooled_height": 2, "pooled_width": 3, "spatial_scale": 0.5}
align = maker("roi_align", "Out", CUT, **BINS)
pool = maker("roi_pool", "Out Argmax", CUT, **BINS)
psroi = maker("psroi_pool", "Out", {**CUT, "X": floats(2, 12, 6, 7)}, output_channels=2, **BINS)
QUADS = rows([1, 1, 9, 2, 10, 8, 2, 7], [-4, 0, 8, 0, 8, 14, -4, 14], [2, 2, 12, 1, 5, 5, 1, 10])
warp = maker(
    "roi_perspective_transform",
    "Out Mask TransformMatrix",
    {"X": floats(2, 2, 6, 7), "ROIs": Lod(QUADS, [[0, 1, 3]])},
    "paddle1",
    transformed_height=4,
    transformed_width=6,
    spatial_scale=0.5,
)

CASES = [
    prior("defaults", aspect_ratios=[2.0, 0.5, 1.0, 3.0], on=ALL),
    prior("max sizes", max_sizes=[7.0, 30.0], flip=False, clip=False, step_w=8.0, step_h=5.5, offset=0.25),
    prior("max sizes second", max_sizes=[7.0, 30.0], min_max_aspect_ratios_order=True, step_w=8.0),
    dense("unclipped", clip=False),
    dense("flat", flatten_to_2d=True, step_w=7.5, step_h=12.0, offset=0.9),
    anchor("oblong stride", anchor_sizes=[32.0, 50.0], aspect_ratios=[0.5, 1.0, 2.3], stride=[16.0, 6.0], offset=0.3),
    clip("two images", on="paddle1 paddle2"),
    clip("by class", {"Input": Lod(floats(3, 2, 4, low=-5, high=25), [[0, 2, 3]])}),
    clip("spare info", {"Input": Lod(floats(3, 4, low=-5, high=25), [[0, 3]])}),
    clip("no scale", {"ImInfo": rows([0, 5, 0], [4, 4, -1])}),
    clip("one flat box", {"Input": Lod(floats(4, high=30), [[0, 4]])}),
    clip("double info", {"ImInfo": INFO.astype(np.float64)}, refused=True),
    clip("too little info", {"ImInfo": INFO[:1]}, refused=True),
    clip("info without scale", {"ImInfo": INFO[:, :2]}, refused=True),
    clip("five columns", {"Input": Lod(floats(3, 5), [[0, 2, 3]])}, refused=True),
    encode("encode"),
    encode("encode pixels", box_normalized=False, variance=VARIANCES),
    encode("encode variance tensor", {"PriorBoxVar": chances(3, 4) + 0.1}),
    decode("decode", on=ALL),
    decode("decode pixels", {"PriorBoxVar": chances(3, 4)}, box_normalized=False),
    decode("decode by row", {"PriorBox": Lod(boxes(2), [[0, 1, 2]])}, axis=1, variance=VARIANCES),
    decode("decode one prior for three", {"PriorBox": boxes(1)}, refused=True),
    iou("fractions"),
    iou("pixels", {"Y": POINTS}, box_normalized=False),
    yolo("oblong"),
    yolo("unclipped", clip_bbox=False, scale_x_y=1.2),
    yolo("iou aware", {"X": floats(2, 16, 2, 3)}, iou_aware=True, iou_aware_factor=0.3, on=NEW),
    multi("defaults"),
    multi("unlimited", nms_top_k=-1, keep_top_k=-1, background_label=-1, normalized=False, nms_threshold=0.8),
    multi("shrinking", nms_threshold=0.7, nms_eta=0.8, keep_top_k=-1),
    multi("nothing found", score_threshold=2.0, on="paddle1 paddle2"),
    multi("rows", ROWS, normalized=False),
    multi("points", {"BBoxes": POINTS[None], "Scores": np.ones((1, 2, 7), np.float32)}),
    multi("quadrilaterals", {"BBoxes": polygons(12, 4), "Scores": chances(1, 2, 12)}),
    multi("octagons", {"BBoxes": polygons(12, 8), "Scores": chances(1, 2, 12)}),
    multi("flat polygons", {"BBoxes": flat_polygons(40), "Scores": chances(1, 2, 40)}, nms_top_k=-1, keep_top_k=-1),
    multi("too few boxes", {"BBoxes": boxes(2, 11)}, refused=True),
    multi2("ties", {"Scores": np.round(chances(2, 3, 12) * 3)}, background_label=1),
    multi2("rows", ROWS),
    multi2("nothing found", score_threshold=2.0, on="paddle2"),
    multi3("negative scores", {"Scores": floats(2, 3, 12)}, score_threshold=-1.5, keep_top_k=20),
    multi3("counted rows", {"BBoxes": boxes(12, 3), "Scores": chances(12, 3), "RoisNum": int32(5, 0, 7)}),
    multi3("keeps none", keep_top_k=0),
    matrix("linear", post_threshold=0.3),
    matrix("gaussian", use_gaussian=True, gaussian_sigma=1.5, normalized=False, nms_top_k=-1, keep_top_k=-1),
    matrix("nothing found", outputs="Out Index RoisNum", post_threshold=2.0, on=NEW),
    nms("plain"),
    nms("points", {"Boxes": POINTS}),
    retina("two levels"),
    retina("last level only", score_threshold=2.0, nms_top_k=-1, nms_threshold=0.7, nms_eta=0.9),
    propose("scaled"),
    propose("unlimited", pre_nms_topN=0, post_nms_topN=0, nms_thresh=0.7, eta=0.9),
    propose("without suppression", pre_nms_topN=0, nms_thresh=0.0),
    propose("ends", outputs="RpnRois RpnRoisLod", on="paddle1"),
    propose("one image without any", min_size=10.0, on="paddle2"),
    propose2("pixels"),
    propose2("no pixel offset", pixel_offset=False),
    propose2("ties", {"Scores": np.ones((2, 2, 2, 3), np.float32)}, pre_nms_topN=0),
    propose2("none large enough", min_size=99.0),
    spread("lod"),
    spread(
        "counted",
        {"FpnRois": SIZED, "RoisNum": int32(1, 5)},
        {"MultiFpnRois": 4, "RestoreIndex": 1, "MultiLevelRoIsNum": 4},
        NEW,
        pixel_offset=False,
    ),
    collect("lod"),
    collect("ties", {"MultiLevelScores": [Lod(np.ones((lod[0][-1], 1), np.float32), lod) for lod in LEVELS]}),
    collect(
        "counted", {"MultiLevelRoIsNum": [int32(2, 2), int32(1, 4)]}, "FpnRois RoisNum", "paddle2", post_nms_topN=99
    ),
    align("adaptive"),
    align("three samples", sampling_ratio=3),
    align("aligned", COUNTED, aligned=True, on=NEW),
    align("offsets", {"ROIs": REGIONS, "RoisLod": np.array([0, 3, 5])}, on="paddle1"),
    align("no regions", {"ROIs": REGIONS[:0], "RoisNum": int32(0, 0)}, on="paddle2"),
    align("too few images", {"X": floats(1, 6, 6, 7)}, refused=True),
    pool("lod"),
    pool("counted", COUNTED, on=NEW),
    psroi("lod"),
    psroi("counted", COUNTED, on=NEW),
    warp("three shapes"),
]
