"""Finds what gives a node its meaning."""

from __future__ import annotations

from collections.abc import Mapping

from oarlock.formats.onnx import FunctionRecord, NodeRecord
from oarlock.frontends.onnx.node import OPERATORS, REGISTERED, Importer
from oarlock.frontends.onnx.standard_functions import has_standard_body


def find_meaning(
    record: NodeRecord, opsets: Mapping[str, int], functions: Mapping[str, FunctionRecord]
) -> Importer | FunctionRecord | None:
    """A plugin's bare name comes last, since it may be meant for a Caffe layer that is called the same."""
    full_name = record.type if record.domain else f"ai.onnx.{record.type}"
    if found := REGISTERED.get(full_name) or functions.get(record.type) or OPERATORS.get(record.type):
        return found
    if has_standard_body(record, opsets.get(record.domain, 1)):
        return lambda _, node: node.expand()
    return REGISTERED.get(record.bare_type)
