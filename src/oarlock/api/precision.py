"""Chooses the precision, from an argument or from the environment."""

from __future__ import annotations

import os

from oarlock.errors import InputError
from oarlock.program import Precision

PRECISIONS: tuple[Precision, ...] = ("float32", "fast")
_VARIABLE = "OARLOCK_PRECISION"


def choose_precision(given: object = None, default: Precision = "float32") -> Precision:
    """The one that is given, or else the one that OARLOCK_PRECISION names."""
    source, name = "precision", given
    if given is None:
        source, name = _VARIABLE, os.environ.get(_VARIABLE, "").lower() or default
    if not isinstance(name, str) or name not in PRECISIONS:
        raise InputError(f"{source} must be 'float32' or 'fast', not {name!r}")
    return name
