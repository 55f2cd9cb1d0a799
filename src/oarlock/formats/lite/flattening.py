"""Writes nested dictionaries as a flatbuffer, by a schema of the kind that `encodings` reads by."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from flatbuffers import Builder, number_types

from oarlock.formats.lite.encodings import Schema

_NUMBERS = {
    "?": number_types.BoolFlags,
    "B": number_types.Uint8Flags,
    "i": number_types.Int32Flags,
    "q": number_types.Int64Flags,
    "f": number_types.Float32Flags,
}


def flatten(schema: Schema, kind: str, table: Mapping[str, Any]) -> bytes:
    builder = Builder()
    builder.Finish(_add(builder, schema, kind, table))
    return bytes(builder.Output())


def _add(builder: Builder, schema: Schema, kind: str, contents: Any) -> Any:
    """The offset of a table, a list or a text."""
    if kind in schema:
        return _add_table(builder, schema, schema[kind], contents)
    if kind == "text":
        return builder.CreateSharedString(contents)
    if kind == "bytes":
        return builder.CreateByteVector(contents)
    if (item := kind.removesuffix("[]")) in _NUMBERS:
        return builder.CreateNumpyVector(np.array(contents, item))
    offsets = [_add(builder, schema, item, each) for each in contents]
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return builder.EndVector()


def _add_table(builder: Builder, schema: Schema, fields: Mapping[str, str], table: Mapping[str, Any]) -> Any:
    given = [(slot, kind, table[name]) for slot, (name, kind) in enumerate(fields.items()) if name in table]
    offsets = {slot: _add(builder, schema, kind, contents) for slot, kind, contents in given if kind not in _NUMBERS}
    builder.StartObject(len(fields))
    for slot, kind, contents in given:
        if slot in offsets:
            builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
        else:
            builder.PrependSlot(_NUMBERS[kind], slot, contents, None)
    return builder.EndObject()
