"""One small function a Paddle operator, in a file a family. Importing the files fills the table.

Most models need only the usual families, so the others wait for a model that has an operator from elsewhere.
"""

import importlib
import pkgutil
from collections.abc import Iterable

from oarlock.frontends.paddle.operator import OPERATORS

USUAL_FAMILIES = (
    *("activations", "arithmetic", "arrays", "control", "convolution", "creation", "images", "matrices", "movement"),
    *("normalization", "pooling", "reductions", "slicing", "tensors", "unary"),
)


def _import(families: Iterable[str]) -> None:
    for family in families:
        importlib.import_module(f"{__name__}.{family}")


_import(USUAL_FAMILIES)
_USUAL = frozenset(OPERATORS)
"""The table itself may have entries of a family that another thread is still importing."""


def import_all_families() -> None:
    _import(module.name for module in pkgutil.iter_modules(__path__))


def missing_operators(types: Iterable[str]) -> set[str]:
    """Those that no family or plugin has. The others are then in the table."""
    if unusual := set(types) - _USUAL:
        import_all_families()
    return unusual - OPERATORS.keys()
