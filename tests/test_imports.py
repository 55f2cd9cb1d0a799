"""Importing is most of a warm start, so a load imports only what its model needs."""

import subprocess
import sys

import numpy as np
import pytest
from programs import op, write_model
from specimens import files_of, write

import oarlock

FOR_OTHER_WORK = [
    *("PIL", "click", "difflib", "huggingface_hub", "onnx", "tarfile", "threadpoolctl", "yaml"),
    *("oarlock.cli", "oarlock.compat", "oarlock.export", "oarlock.writers"),
    *("oarlock.api.output_formats", "oarlock.frontends.custom"),
]
FOR_OTHER_FORMATS = {
    "paddle": ["oarlock.frontends.caffe", "oarlock.frontends.paddle.pir", "oarlock.formats.lite"],
    "caffe": ["oarlock.frontends.paddle", "oarlock.formats.program_desc"],
}


UNUSUAL_FAMILY = "oarlock.frontends.paddle.operators.indexing"
FOR_OTHER_MODELS = {"oarlock.ops.decompositions", "oarlock.frontends.paddle.unfusing.inputs", UNUSUAL_FAMILY}


def modules_after(code, *arguments):
    script = f"import sys, oarlock; {code}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split())


def test_the_import_alone_needs_no_format():
    modules = modules_after("pass")
    assert "oarlock" in modules
    assert not modules & {"google.protobuf", "oarlock.frontends.paddle", "oarlock.frontends.caffe", *FOR_OTHER_WORK}


@pytest.mark.parametrize("format", FOR_OTHER_FORMATS)
def test_a_load_imports_only_its_own_format(tmp_path, format):
    modules = modules_after("oarlock.load(sys.argv[1])", write(tmp_path, files_of(format)))
    assert f"oarlock.frontends.{format}" in modules
    assert not modules & {*FOR_OTHER_WORK, *FOR_OTHER_FORMATS[format]}


def test_a_plain_network_imports_only_the_usual_families(tmp_path):
    write_model(tmp_path, {"x": ("float32", [4])}, [op("relu", {"X": "x"}, {"Out": "y"})], ["y"], {})
    assert not modules_after("oarlock.load(sys.argv[1])", tmp_path) & FOR_OTHER_MODELS


@pytest.mark.parametrize("replaced", [False, True])
def test_an_unusual_operator_is_found_and_a_plugin_still_replaces_it(tmp_path, replaced):
    write_model(
        tmp_path,
        {"x": ("float32", [4])},
        [op("gather", {"X": "x", "Index": "i"}, {"Out": "y"})],
        ["y"],
        {"i": np.int64([2])},
    )
    plugin = "oarlock.register_operator('gather', inputs=['X', 'Index'])(lambda op, x, _: x); " if replaced else ""
    run = "(y,) = oarlock.load(sys.argv[1]).run(numpy.float32([5, 6, 7, 8]))"
    assert UNUSUAL_FAMILY in modules_after(
        f"import numpy; {plugin}{run}; assert y[0] == {5 if replaced else 7}", tmp_path
    )


def test_the_other_paddle_families_change_no_usual_operator():
    code = (
        "from oarlock.frontends.paddle.importer import ARRAY_OPERATORS, OPERATORS; "
        "usual, on_arrays = dict(OPERATORS), dict(ARRAY_OPERATORS); "
        "oarlock.frontends.paddle.operators.import_all_families(); "
        "assert usual.items() < OPERATORS.items() and on_arrays == ARRAY_OPERATORS"
    )
    modules_after(code)


def test_every_public_name_is_listed_and_found():
    assert set(oarlock.__all__) <= set(dir(oarlock))
    assert [getattr(oarlock, name).__name__ for name in oarlock.__all__] == oarlock.__all__
    assert not hasattr(oarlock, "Definition")
