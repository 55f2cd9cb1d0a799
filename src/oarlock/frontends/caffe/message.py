"""Typed access to the fields of a prototxt."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar, cast

from google.protobuf import text_format

from oarlock.errors import ModelError, UnsupportedError
from oarlock.formats.prototxt import Field

T = TypeVar("T")

_PARSERS: dict[type, Callable[[str], Any]] = {
    bool: text_format.ParseBool,
    int: lambda text: text_format.ParseInteger(text, is_signed=True, is_long=True),
    float: text_format.ParseFloat,
    str: str,
}


class Message:
    """Notes which fields are read, so that one which nobody understood can't pass in silence."""

    def __init__(self, fields: list[Field], read: set[Field] | None = None) -> None:
        self._fields = fields
        self._read = set() if read is None else read

    def __contains__(self, name: str) -> bool:
        return any(field.name == name for field in self._fields)

    def all(self, name: str, kind: type[T]) -> list[T]:
        return [_parse(field, kind) for field in self._take(name)]

    def get(self, name: str, default: T) -> T:
        """A field of the same type as `default`."""
        self._check_single(name)
        return next(iter(self.all(name, type(default))), default)

    def choice(self, name: str, default: str, meanings: Mapping[str, T]) -> T:
        """An enumeration's meaning. `meanings` is in the order of its numbers, since a file may give one of those."""
        spelling = self.get(name, default)
        known = {**meanings, **{str(number): meaning for number, meaning in enumerate(meanings.values())}}
        if spelling not in known:
            raise UnsupportedError(f"{name} is {spelling!r}, not one of {', '.join(meanings)}")
        return known[spelling]

    def messages(self, name: str) -> list[Message]:
        return [Message(_children(field), self._read) for field in self._take(name)]

    def message(self, name: str) -> Message:
        self._check_single(name)
        return next(iter(self.messages(name)), Message([]))

    def ignore(self, *names: str) -> None:
        """Fields that don't bear on inference."""
        self._read.update(_walk([field for field in self._fields if field.name in names]))

    def refuse_unread(self) -> None:
        for field in _walk(self._fields):
            if field not in self._read:
                raise UnsupportedError(f"Oarlock doesn't know the meaning of {field.name} on line {field.line}")

    def _take(self, name: str) -> list[Field]:
        taken = [field for field in self._fields if field.name == name]
        self._read.update(taken)
        return taken

    def _check_single(self, name: str) -> None:
        for repeat in self._take(name)[1:]:
            raise ModelError(f"{name} is given again on line {repeat.line}")


def _walk(fields: list[Field]) -> Iterator[Field]:
    for field in fields:
        yield field
        if isinstance(field.value, list):
            yield from _walk(field.value)


def _children(field: Field) -> list[Field]:
    if isinstance(field.value, str):
        raise ModelError(f"{field.name} on line {field.line} must be a message in braces")
    return field.value


def _parse(field: Field, kind: type[T]) -> T:
    if isinstance(field.value, str):
        with contextlib.suppress(ValueError):
            return cast("T", _PARSERS[kind](field.value))
    raise ModelError(f"{field.name} on line {field.line} must be of type {kind.__name__}")
