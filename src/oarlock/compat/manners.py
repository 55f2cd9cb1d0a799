"""What all drop-ins do with things that are missing, switches for speed, requests for a device, and errors."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, TypeAlias

from oarlock.errors import Error, UnsupportedError

AnyPath: TypeAlias = str | os.PathLike[str]


class MissingAttributeError(UnsupportedError, AttributeError):
    """The old package may have it, but the drop-in doesn't."""


class MissingModuleError(UnsupportedError, ModuleNotFoundError):
    """The old package may have it, but the drop-in doesn't."""

    def __init__(self, message: str, name: str | None = None) -> None:
        ModuleNotFoundError.__init__(self, message, name=name)


def lacks(name: str) -> str:
    return f"Oarlock's drop-in has no {name}. docs/migrating.md lists what it has"


def missing_from(module: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`."""

    def refuse(name: str) -> NoReturn:
        raise MissingAttributeError(lacks(f"{module}.{name}"))

    return refuse


def accept(*arguments: Any, **settings: Any) -> None:
    """Only tunes the old runtime's speed or logging, so it does nothing here."""


def answering(answer: Any) -> Callable[..., Any]:
    """A function or method for a question that has only one answer here."""
    return lambda *arguments, **settings: answer


class StandIn:
    """A class that has only part of the original's interface. `accepts` names methods that have nothing to do."""

    _original: ClassVar[str]

    def __init_subclass__(cls, original: str = "", accepts: str = "") -> None:
        cls._original = original or cls._original
        for name in accepts.split():
            setattr(cls, name, accept)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            missing_from(self._original)(name)


_warned_packages: set[str] = set()


def stay_on_cpu(package: str, device: str, stacklevel: int = 3) -> None:
    """Answers a request for another device. The warning points at the caller's caller."""
    if package not in _warned_packages:
        _warned_packages.add(package)
        warnings.warn(f"{package} was asked for {device}, but Oarlock runs on the CPU", stacklevel=stacklevel)


@contextmanager
def catchable(*old_types: type[Exception]) -> Iterator[None]:
    """Makes Oarlock's errors instances of the old package's too. Paddle and Caffe raise the two default ones."""
    try:
        yield
    except Error as error:
        old_types = old_types or (RuntimeError, ValueError)
        if all(isinstance(error, old) for old in old_types):
            raise
        raise _hybrid_error((type(error), *old_types), str(error)).with_traceback(error.__traceback__) from None


def _hybrid_error(bases: tuple[type[Exception], ...], message: str) -> Exception:
    def reduce(error: Exception) -> tuple[Any, ...]:  # For process pools, which pickle errors.
        return _hybrid_error, (bases, message)

    hybrid: type[Exception] = type(bases[0].__name__, bases, {"__module__": bases[0].__module__, "__reduce__": reduce})
    return hybrid(message)
