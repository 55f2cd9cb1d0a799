"""Puts `model.py` together."""

from __future__ import annotations

from pathlib import Path

from oarlock.frontends import ImportedModel
from oarlock.writers.common import without_lod
from oarlock.writers.paddle_code.dtypes import CodeLegalizer
from oarlock.writers.paddle_code.helpers import helpers_for, names_in
from oarlock.writers.paddle_code.line_wrapping import INDENT, statement
from oarlock.writers.paddle_code.net import Net
from oarlock.writers.paddle_code.state import write_state

FORMAT = "Paddle code"

_HEADING = '''"""A model that Oarlock converted for PaddlePaddle 3.

    net = Net()
    net.set_state_dict(paddle.load("model.pdparams"))

It starts in evaluation mode. Call `net.train()` to fine-tune it, with dropout and each batch's own statistics.
"""
'''
_IMPORTS = {
    "np": "import numpy as np",
    "paddle": "import paddle",
    "F": "import paddle.nn.functional as F",
    "nn": "from paddle import nn",
    "LayerHelper": "from paddle.base.layer_helper import LayerHelper",
}


def write_paddle_code(model: ImportedModel, path: Path) -> None:
    net = Net(CodeLegalizer().run(without_lod(model, FORMAT), FORMAT), model.rates)
    definition = _class_definition(model, net)
    body = "\n\n\n".join([*helpers_for(definition), definition])
    used = names_in(body)
    imports = "\n".join(line for name, line in _IMPORTS.items() if name in used)
    (path / "model.py").write_text(f"{_HEADING}\n{imports}\n\n\n{body}\n", encoding="utf-8")
    write_state(path / "model.pdparams", net.members.state)


def _class_definition(model: ImportedModel, net: Net) -> str:
    methods = net.methods()
    lines = [
        "class Net(paddle.nn.Layer):",
        *statement("input_names = ", repr(tuple(port.name for port in model.inputs)), depth=1),
        *statement("output_names = ", repr(tuple(port.name for port in model.outputs)), depth=1),
        "",
        f"{INDENT}def __init__(self):",
        *statement("", "super().__init__()"),
        *net.members.lines,
        *statement("", "self.eval()"),
        "",
        *methods,
    ]
    return "\n".join(lines)
