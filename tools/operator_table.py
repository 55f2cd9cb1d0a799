"""Prints docs/operators.md from the registries."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from oarlock.frontends.caffe import layer as caffe
from oarlock.frontends.caffe.inputs import DATA_LAYERS
from oarlock.frontends.onnx import node as onnx
from oarlock.frontends.paddle.operator import UNCONFIRMED
from oarlock.frontends.paddle.pir import pir_operators
from oarlock.frontends.paddle.single_operator import BUILT_IN

INTRODUCTION = """\
# Operators

<!-- `make docs` writes this page from the registries. -->

A model that uses anything else raises `UnsupportedError`, which lists all that is missing. [Plugins](plugins.md) add
operators, and [Models](models.md) says where answers differ from the frameworks'.
"""

CAFFE = """\
## Caffe

{}

These are **unconfirmed**. They follow a fork's source, since no framework could run them for comparison: {}.

The tops of these are the model's inputs: {}.
"""

ONNX = """\
## ONNX

{}

Any other operator that the standard defines by a function [is spelt out](onnx.md).
"""

PADDLE = """\
## Paddle

{count} operators, under the names that ProgramDesc and `.nb` files use. The PIR column gives the `pd_op` operators that
load as each one. Their in-place forms, whose names end in `_`, load too.

An operator marked **unconfirmed** follows Paddle Lite's source, since no framework could run it for comparison.
"""


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names))


def lines() -> Iterator[str]:
    pir_names = defaultdict(list)
    for name, served_by in pir_operators().items():
        pir_names[served_by].append(name.removeprefix("pd_op.") if served_by else name)
    yield INTRODUCTION
    yield CAFFE.format(
        *map(listed, (caffe.LAYERS.keys() - caffe.UNCONFIRMED, caffe.UNCONFIRMED, [*DATA_LAYERS, "Input"]))
    )
    yield ONNX.format(listed(onnx.OPERATORS))
    yield PADDLE.format(count=len(BUILT_IN))
    yield "| Operator | PIR | |\n|---|---|---|"
    for name in sorted(BUILT_IN):
        yield f"| `{name}` | {listed(pir_names[name])} | {'unconfirmed' if name in UNCONFIRMED else ''} |"
    yield f"\nThese give a program its structure: `feed`, `fetch`, {listed(pir_names[None])}."


if __name__ == "__main__":
    print("\n".join(lines()))
