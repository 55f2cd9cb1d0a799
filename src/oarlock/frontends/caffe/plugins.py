"""Enters a user's definition in the table of layers."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterable
from types import MappingProxyType
from typing import Any

from google.protobuf import text_format

from oarlock.errors import ModelError
from oarlock.formats.prototxt import Field
from oarlock.frontends.caffe.layer import REGISTERED, Layer
from oarlock.frontends.custom import Definition, expand
from oarlock.ir import Value
from oarlock.ops import Emitter

_BOOLEANS = {"true": True, "True": True, "false": False, "False": False}


def add_layer(type: str, definition: Definition, input_count: int) -> None:
    def import_layer(g: Emitter, layer: Layer) -> list[Value]:
        blocks = dict.fromkeys(field.name for field in layer.message.fields if field.name.endswith("_param"))
        attributes = _attributes(field for name in blocks for field in layer.message.message(name).fields)
        layer.message.ignore(*blocks)
        absent = [None] * (input_count - len(layer.bottoms))
        try:
            return expand(definition, g, attributes, [*layer.bottoms, *absent], layer.blobs)
        except (IndexError, ValueError) as error:
            if layer.blobs:
                raise
            raise ModelError(f"its function raised {error!r}, and {layer.weights.absence}") from error

    REGISTERED[type] = import_layer


def _attributes(fields: Iterable[Field]) -> dict[str, Any]:
    """A field that is given several times is a tuple."""
    values = defaultdict(list)
    for field in fields:
        values[field.name].append(_value(field))
    return {name: tuple(items) if len(items) > 1 else items[0] for name, items in values.items()}


def _value(field: Field) -> Any:
    """There is no schema, so the spelling decides the type."""
    if not isinstance(field.value, str):
        return MappingProxyType(_attributes(field.value))
    if field.quoted:
        return field.value
    with contextlib.suppress(ValueError):
        return text_format.ParseInteger(field.value, is_signed=True, is_long=True)
    with contextlib.suppress(ValueError):
        return text_format.ParseFloat(field.value)
    return _BOOLEANS.get(field.value, field.value)
