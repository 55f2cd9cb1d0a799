"""Reads protobuf's text format without a schema, so that no fork's fields are lost and each keeps its line."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, cast

from google.protobuf import text_format

from oarlock.errors import ModelError
from oarlock.formats.files import File, decode, read_file

DEEPEST_NESTING = 64
_CLOSERS = {"{": "}", "<": ">"}


@dataclass(frozen=True, eq=False)
class Field:
    name: str
    line: int
    value: str | list[Field]
    """A message's fields, or a scalar as it is spelled (a string without its quotes)."""
    quoted: bool = False


def read_prototxt(path: File) -> list[Field]:
    try:
        return _message(text_format.Tokenizer(map(decode, read_file(path, "program_bytes").splitlines())), "", 0)
    except text_format.ParseError as error:
        raise ModelError(f"{path}, line {error.GetLine()}: not a valid prototxt ({str(error)[-160:]!r})") from None


def _fault(tokens: Any, message: str) -> text_format.ParseError:
    """An error at the current token. It is also the tokenizer's only public way to tell the line."""
    return cast("text_format.ParseError", tokens.ParseError(message))


def _message(tokens: text_format.Tokenizer, closer: str, depth: int) -> list[Field]:
    """The fields up to `closer`, which is empty for the end of the file."""
    if depth > DEEPEST_NESTING:
        raise _fault(tokens, "Messages are nested too deeply.")
    fields = []
    while not tokens.TryConsume(closer):
        line = _fault(tokens, "").GetLine() or 0
        name = tokens.ConsumeIdentifier()
        tokens.TryConsume(":")
        if tokens.TryConsume("["):
            while not tokens.TryConsume("]"):
                fields.append(_field(tokens, name, line, depth))
                tokens.TryConsume(",")
        else:
            fields.append(_field(tokens, name, line, depth))
        if not tokens.TryConsume(","):
            tokens.TryConsume(";")
    return fields


def _field(tokens: text_format.Tokenizer, name: str, line: int, depth: int) -> Field:
    token = tokens.token
    if token[:1] in ("'", '"'):
        return Field(name, line, decode(tokens.ConsumeByteString()), quoted=True)
    if token not in _CLOSERS and not token.lstrip("+-.")[:1].isalnum():
        raise _fault(tokens, "Expected a value.")
    tokens.NextToken()
    return Field(name, line, _message(tokens, _CLOSERS[token], depth + 1) if token in _CLOSERS else token)
