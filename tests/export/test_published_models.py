"""The published models give their recorded answers at every recorded size, from one export each."""

import json
import os
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
from javascript import NODE
from samples import with_weights
from toolchains import HOST, TOOLCHAINS, WINE, shape_flags

import oarlock
from oarlock.frontends import Selection, import_model

pytestmark = pytest.mark.shared

CASES = Path(os.environ.get("OARLOCK_TEST_CASES", "missing"))
SEEDED = "ssdlite_mobilenet_v1 yolov3_darknet53 picodet_layout ppocr_v1_crnn ppyolo_r50vd_dcn faster_rcnn_r50_fpn"
PUBLISHED = [f"{case.parent.name}/{case.name}" for case in sorted(CASES.glob("*_models/*"))]
PUBLISHED += [f"paddle_seeded/{name}" for name in SEEDED.split()]
FIXED = "paddle_models/ppocr_v4_det paddle_models/blazeface_fluid paddle_models/nb_ppocr_v2_cls_int8"
FIXED += " caffe_models/wechat_qr_detect paddle_seeded/ssdlite_mobilenet_v1 paddle_seeded/picodet_layout"
RUNNERS = [*(TOOLCHAINS if os.environ.get("OARLOCK_TEST_UNDER_QEMU") else [HOST]), WINE, NODE]
"""Each has `build` and `run_arrays`. Under qemu they take many minutes."""


def tensors(run, side, count):
    """With their offsets after them all, as an export takes and gives them."""
    names = [f"{side}{index}" for index in range(count)]
    return [run[name] for name in names], [run[x] for name in names for x in sorted(run) if x.startswith(f"{name}_lod")]


def in_order_of(want, got):
    rows, order = got.reshape(-1, got.shape[-1]), []
    for row in want.reshape(rows.shape):
        distances = np.abs(rows - row, dtype=np.float64).max(axis=1)
        distances[order] = np.inf
        order.append(distances.argmin())
    return rows[order].reshape(want.shape)


def compare(got, want, facts):
    assert got.shape == want.shape + (1,) * (got.ndim - want.ndim)  # P-Net drops its last axes where they are 1.
    got = got.reshape(want.shape)
    if facts.get("rows_in_any_order") and want.ndim > 1:
        got = in_order_of(want, got)
    tolerance = facts["tolerance"] * np.abs(want).max(initial=1) if want.dtype.kind == "f" else 0
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance)
    assert np.abs(got - want).sum() <= facts.get("mean_tolerance", np.inf) * max(want.size, 1)


def own_bytes(source):
    """With the scales of int8 weights, which Lite keeps among its operators."""
    model = import_model(source, None, Selection())
    constants = {x for node in model.graph.nodes for x in node.inputs if x.constant is not None}
    stored = sum(x.constant.nbytes for x in constants if x.constant.dtype in (np.int8, np.float32))
    return stored if source.suffix == ".nb" else model.weight_bytes


def recorded(case, folder):
    """Its program, its facts, the names of its inputs, and each run's inputs and outputs."""
    facts = json.loads((CASES / case / "case.json").read_text())
    source, runs = with_weights(case, folder) / facts["model"], []
    ports = oarlock.load(source, backend="reference").inputs
    for file in sorted((CASES / case).glob("run*.npz")):
        with np.load(file) as run:
            given, offsets = tensors(run, "in", len(facts["inputs"]))
            named = dict(zip(facts["inputs"], given, strict=True))
            inputs = [named[port.name].astype(port.dtype) for port in ports] + offsets
            runs.append((inputs, [*chain(*tensors(run, "out", len(facts["outputs"])))]))
    return source, facts, [port.name for port in ports], runs


@pytest.mark.parametrize("runner", RUNNERS, ids=str)
@pytest.mark.parametrize("case", PUBLISHED)
def test_published_model(case, runner, tmp_path):
    (source, facts, _, runs), out = recorded(case, tmp_path), tmp_path / "out"
    runner.build(source, out, "--dynamic", *(f"--outputs={name}" for name in facts["outputs"]))
    assert (out / "model.weights").stat().st_size <= 1.1 * own_bytes(source)
    for number, (inputs, wanted) in enumerate(runs):
        got = runner.run_arrays(out, inputs, [y.dtype for y in wanted], threads=(3, 12, 1)[number % 3])
        for pair in zip(got, wanted, strict=True):
            compare(*pair, facts)


@pytest.mark.parametrize("case", FIXED.split())
def test_published_model_at_fixed_sizes(case, tmp_path):
    (source, facts, names, runs), out = recorded(case, tmp_path), tmp_path / "out"
    HOST.build(source, out, *shape_flags(names, *(inputs for inputs, _ in runs)))
    for size, (inputs, wanted) in enumerate(runs):
        like = wanted[: len(facts["outputs"])]
        for pair in zip(HOST.run(out, inputs, like, "-s", size, "-t", (3, 12, 1)[size % 3]), like, strict=True):
            compare(*pair, facts)
