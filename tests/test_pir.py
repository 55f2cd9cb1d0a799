"""PIR files that are damaged, foreign or beyond Oarlock, and folders that hold more than the model."""

import copy
import json
import re

import numpy as np
import pytest
from programs import pir_operator as operator
from programs import pir_program as program
from recordings import RECORDED, assert_same, read_recordings

import oarlock
from oarlock.frontends.paddle.pir import pir_operators

PIR_RECORDINGS = [r for r in read_recordings(RECORDED) if "files/model.json" in r.keys]
RECORDINGS = {r.name: r for r in PIR_RECORDINGS if r.table.startswith("pir")}
GPU_ONLY = {"pd_op.correlation", "pd_op.sync_batch_norm_"}

RELU = program(operator("1.relu", [1], [2]))


def write(folder, document, name="net.json"):
    (folder / name).write_text(document if isinstance(document, str) else json.dumps(document))
    return folder / name


def load(path):
    return oarlock.load(path, backend="reference")


def test_finds_the_program_among_other_json_files(tmp_path):
    write(tmp_path, RELU)
    write(tmp_path, {"labels": []}, "config.json")
    np.testing.assert_array_equal(load(tmp_path).run(np.float32([-1, 2]))["y"], [0, 2])


def test_refuses_to_choose_between_programs(tmp_path):
    write(tmp_path, RELU, "a.json")
    write(tmp_path, RELU, "b.json")
    with pytest.raises(oarlock.ModelError, match=r"a\.json, b\.json"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ("", "is empty"),
        (json.dumps(RELU)[:-20], "cut short"),
        ("[" * 100_000, "nested more deeply"),
        ({"labels": []}, "not a Paddle program"),
        ([1, 2], "not a Paddle program"),
        ({"base_code": RELU["base_code"]}, "damaged"),
        (program(operator("1.relu", [7], [2])), "%7 is read before"),
    ],
    ids=range(7),
)
def test_names_a_broken_file(document, message, tmp_path):
    with pytest.raises(oarlock.ModelError, match=rf"net\.json.*{message}"):
        load(write(tmp_path, document))


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (
            program(operator("1.uncharted", [1], [3]), operator("3.mine", [3], [2])),
            "'custom_op.mine', 'pd_op.uncharted'",
        ),
        (program(operator("1.relu", [1], [2], tilt=0.5)), "tilt=0.5"),
        (program(operator("1.relu", [1, 1], [2])), "input number 1"),
        (program(operator("1.relu", [1], [2]), version=99), "version 99"),
    ],
    ids=range(4),
)
def test_says_what_is_unsupported(document, message, tmp_path):
    with pytest.raises(oarlock.UnsupportedError, match=message):
        load(write(tmp_path, document))


def damaged_copies(node):
    """Copies of a JSON tree, each with one member missing or of the wrong kind."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        for member in (None, "?", -7, 10**30, [], {}, *damaged_copies(node[key])):
            changed = copy.copy(node)
            changed[key] = member
            yield changed
        changed = copy.copy(node)
        del changed[key]
        yield changed


def test_any_damage_is_reported_as_an_error_of_ours(tmp_path):
    for document in damaged_copies(program(operator("1.leaky_relu", [1], [2], negative_slope=0.5))):
        try:
            load(write(tmp_path, document))
        except (oarlock.ModelError, oarlock.UnsupportedError) as error:
            assert "net.json" in str(error)


def test_every_operator_is_recorded():
    texts = (r.archive[f"{r.name}/files/model.json"].tobytes().decode() for r in PIR_RECORDINGS)
    recorded = {name.removesuffix("_") for text in texts for name in re.findall(r'"#":"\d\.(\w+)"', text)}
    lacking = {name for name in pir_operators() if name.partition(".")[2].removesuffix("_") not in recorded}
    assert lacking == GPU_ONLY | {"builtin.parameter", "builtin.shadow_output"}  # A parameter is written as "p".


def test_synchronised_batch_norm_is_batch_norm(tmp_path):
    RECORDINGS["batch norm"].write_files(tmp_path)
    text = (tmp_path / "model.json").read_text()
    assert "1.batch_norm_" in text
    model = load(write(tmp_path, text.replace("1.batch_norm_", "1.sync_batch_norm_"), "model.json"))
    for inputs, (want,) in RECORDINGS["batch norm"].runs():
        assert_same(model.run(*inputs)[0], want)


def test_correlation_without_displacement_is_the_mean_product(tmp_path):
    settings = {"pad_size": 0, "kernel_size": 1, "max_displacement": 0, "stride1": 1, "stride2": 1}
    document = program(operator("1.correlation", [1, 1], [2], **settings), operator("0.shadow_output", [2], []))
    path = write(tmp_path, json.dumps(document).replace("[-1]", "[-1, -1, -1, -1]"))
    x = np.arange(12, dtype=np.float32).reshape(1, 3, 2, 2)
    assert_same(load(path).run(x)[0], (x * x).mean(1, keepdims=True))


def test_box_clip_takes_one_image_without_lod(tmp_path):
    recording = RECORDINGS["box_clip translated"]
    recording.write_files(tmp_path)
    [((boxes, sizes), (want,))] = recording.runs()
    assert_same(load(tmp_path).run(np.asarray(boxes)[1:], sizes[1:])[0], np.asarray(want)[1:])
