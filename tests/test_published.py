"""Published models, from the folder of cases that OARLOCK_TEST_CASES names."""

import json
import os
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from recordings import assert_close
from samples import published, with_weights

import oarlock
from oarlock import ops
from oarlock.api.model import compile_model
from oarlock.cli import main
from oarlock.frontends import import_model
from oarlock.program import NativeStep

pytestmark = pytest.mark.shared


@pytest.mark.parametrize("name", ["ppocr_v4_det", "ppocr_v4_rec", "ppocr_v2_cls", "ppocr_v3_det"])
def test_an_ocr_model_is_right_on_each_instruction_set(name, isa):
    folder = Path(os.environ["OARLOCK_TEST_CASES"], "paddle_models", name)
    model = oarlock.load(folder)
    for path in folder.glob("run*.npz"):
        with np.load(path) as run:
            assert_close(model.run(run["in0"])[0], run["out0"], rtol=0, atol=1e-3)


def test_published_models_need_no_numpy(subtests, tmp_path):
    """An output whose rank depends on the input's size is a view, which only NumPy can give."""
    cases, wanted = published(""), re.compile("_(models|seeded)/")
    for case in filter(wanted.search, (x.relative_to(cases).as_posix() for x in cases.glob("*/*"))):
        with subtests.test(case):
            facts, folder = json.loads((cases / case / "case.json").read_text()), with_weights(case, tmp_path / case)
            model = import_model(folder / facts["model"], facts["params"] and folder / facts["params"])
            first, *others = compile_model(model).steps
            assert isinstance(first, NativeStep)
            assert all(isinstance(x.node.op, ops.View) and x.node.outputs[0].type.known_shape is None for x in others)


@pytest.mark.filterwarnings("ignore:.*constant filler")
def test_caffes_faster_rcnn_needs_no_numpy(tmp_path):
    text = (published("").with_name("prototxt") / "faster_rcnn_zf.prototxt").read_text()
    text = re.sub(r"(weight|bias)_filler\s*{[^}]*}", "", text)
    text = re.sub(r"(convolution|inner_product)_param\s*{", r"\g<0> weight_filler { value: 0.001 }", text)
    (tmp_path / "net.prototxt").write_text(text)
    assert [type(step) for step in compile_model(import_model(tmp_path, None)).steps] == [NativeStep]


def test_a_prototxt_alone_gives_the_frameworks_output_shapes(subtests):
    folder = Path(os.environ["OARLOCK_TEST_CASES"]).with_name("prototxt")
    for name, net in json.loads((folder / "index.json").read_text()).items():
        with subtests.test(name), warnings.catch_warnings(action="ignore"):
            result = CliRunner().invoke(main, ["inspect", str(folder / net["file"]), "--json"])
            assert result.exit_code == 0, result.stderr
            found = {port["name"]: port["shape"] for port in json.loads(result.stdout)["outputs"]}
            assert list(found) == net["outputs"]
            for output, shape in (net["output_shapes"] or {}).items():
                padded = "DetectionOutput" in net["layer_types"]  # The index counts OpenCV's padding rows.
                assert found[output] == ([1, 1, None, 7] if padded else shape)
