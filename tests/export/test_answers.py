"""Exported models give the frameworks' answers from C."""

import re
import subprocess

import numpy as np
import pytest
from recordings import RECORDED, assert_same, read_recordings
from toolchains import AARCH64, HOST, TOOLCHAINS, X86_64, shape_flags

import oarlock
from oarlock.cli.demo import MODEL
from oarlock.jit import TARGETS

CHOSEN = re.compile(
    r"caffe_nets.*:a_(residual_classifier|segmenter)|DetectionOutput_by_corners_for_a_batch|paddle3:encoder"
    r"|paddle2:matrix_nms(_gaussian|_nothing_found)?$"
    r"|paddle2:(arg_max_ties|yolo_box_iou_aware|multiclass_nms(_defaults|_nothing_found|2_ties|3_negative_scores))"
)
RECORDINGS = [recording for recording in read_recordings(RECORDED) if CHOSEN.search(str(recording))]


def check(toolchain, source, folder, runs, *options, compare=assert_same):
    """All of the runs' sizes go in one export."""
    ports = oarlock.load(source, backend="reference").inputs
    toolchain.build(source, folder, *shape_flags([x.name for x in ports], *(inputs for inputs, _ in runs)), *options)
    for size, (inputs, wanted) in enumerate(runs):
        inputs = [np.asarray(x, port.dtype) for x, port in zip(inputs, ports, strict=True)]
        offsets = [np.array(level) for y in wanted for level in getattr(y, "lod", []) if len(level) > 2]
        like = [*map(np.asarray, wanted), *offsets]
        for got, want in zip(
            toolchain.run(folder, inputs, like, "-s", size, "-t", (3, 12, 1)[size % 3]), like, strict=True
        ):
            compare(got, want)


@pytest.mark.toolchain
@pytest.mark.parametrize("toolchain", TOOLCHAINS, ids=str)
@pytest.mark.parametrize("recording", RECORDINGS, ids=str)
def test_recorded_case(toolchain, recording, tmp_path):
    recording.write_files(tmp_path)
    check(toolchain, tmp_path, tmp_path / "out", recording.runs())


@pytest.mark.toolchain
@pytest.mark.parametrize(
    ("toolchain", "cpu"),
    [(x, None) for x in TOOLCHAINS] + [(X86_64, cpu) for cpu in ("sse", "avx512") if TARGETS[cpu].runs_here()],
    ids=str,
)
def test_recogniser(toolchain, cpu, tmp_path):
    with np.load(RECORDED.parent / "data" / "demo_paddle.npz") as paddle:
        image, answer = paddle["image"], paddle["probabilities"]
    runs = [([image.repeat(batch, 0)], [answer.repeat(batch, 0)]) for batch in (1, 40)]
    check(toolchain, MODEL, tmp_path, runs, *(["--cpu", cpu] if cpu else []))


ARM_CPUS = "cortex-a53", "cortex-a76"
NARROW_CPUS = [(x, None) for x in TOOLCHAINS] + [(AARCH64, "neon-dot"), (AARCH64, "neon-i8mm")]
NARROW_CPUS += [(X86_64, cpu) for cpu in ("sse", "avx-vnni", "avx512-vnni") if TARGETS[cpu].runs_here()]


@pytest.mark.toolchain
@pytest.mark.parametrize("is_quantized", [False, True], ids=["fast", "int8"])
@pytest.mark.parametrize(("toolchain", "cpu"), NARROW_CPUS, ids=str)
def test_recogniser_in_fewer_bits(toolchain, cpu, is_quantized, tmp_path):
    with np.load(RECORDED.parent / "data" / "demo_paddle.npz") as paddle:
        image, answer = paddle["image"], paddle["probabilities"]
    source, flags = MODEL, ["--precision", "fast", *(["--cpu", cpu] if cpu else [])]
    if is_quantized:
        source, flags = oarlock.quantize(MODEL, [image], tmp_path / "int8", all_layers=True).path, flags[2:]

    def compare(got, want):
        assert np.abs(got - want).mean() < (2e-3 if is_quantized else 1e-4)

    check(toolchain, source, tmp_path / "out", [([image], [answer])], *flags, compare=compare)
    if toolchain is AARCH64 and not cpu:  # It has kernels with and without dot products.
        (plain,), (best,) = (toolchain.run_arrays(tmp_path / "out", [image], [answer.dtype], cpu=x) for x in ARM_CPUS)
        compare(plain, answer)
        assert is_quantized or not np.array_equal(plain, best)
        listed = subprocess.check_output(["aarch64-linux-gnu-objdump", "-d", tmp_path / "out/model.o"], text=True)
        assert re.search(r"\bsdot\b" if is_quantized else r"fmla\s+v\d+\.8h", listed)
    if toolchain is AARCH64 and cpu:
        files = (tmp_path / "out" / name for name in ("run", "model.weights", "in.bin", "out.bin"))
        refused = toolchain.start(*files, cpu="cortex-a72")
        assert "lacks the instruction set" in refused.stderr


@pytest.mark.toolchain
def test_a_caffe_detector_that_finds_nothing_gives_its_rows_of_minus_one(tmp_path):
    recording = next(x for x in RECORDINGS if "DetectionOutput" in x.name)
    recording.write_files(tmp_path)
    (deltas, scores, priors), _ = recording.runs()[0]
    wanted = np.float32([[[[image, *[-1] * 6] for image in range(len(scores))]]])
    check(HOST, tmp_path, tmp_path / "out", [([deltas, np.full_like(scores, -1), priors], [wanted])])
