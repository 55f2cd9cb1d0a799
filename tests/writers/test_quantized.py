"""Quantised layers stay quantised in each format, and give their source's answers."""

from collections import Counter

import pytest
from quantized_layers import LAYERS, answer, model_of, picture
from recordings import assert_same

from oarlock import ops
from oarlock.formats.program_desc import read_program
from oarlock.frontends import import_model
from oarlock.writers.paddle import write_paddle


def quantization_in(model):
    """Each `Quantize` and `Dequantize`, with the dtype of its operand."""
    nodes = (node for node in model.graph.nodes if isinstance(node.op, ops.Quantize | ops.Dequantize))
    return Counter((node.op, node.inputs[0].type.dtype) for node in nodes)


@pytest.mark.parametrize("name", LAYERS)
def test_paddle_gives_the_same_answer(name, tmp_path):
    write_paddle(model := model_of(name), tmp_path)
    assert_same(answer(import_model(tmp_path, None), picture()), answer(model, picture()))


@pytest.mark.parametrize("name", ["conv", "away", "4 bits", "depthwise by channel", "transposed", "matmul", "chain"])
def test_paddle_reads_back_as_the_same_operators(name, tmp_path):
    write_paddle(model := model_of(name), tmp_path)
    assert quantization_in(import_model(tmp_path, None)) == quantization_in(model)


def test_paddle_spells_out_a_range_that_it_lacks(tmp_path):
    write_paddle(model_of("unsigned"), tmp_path)
    assert "quantize_linear" not in {op.type for op in read_program(tmp_path / "model.pdmodel").blocks[0].operators}
