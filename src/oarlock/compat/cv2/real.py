"""The real OpenCV, which Oarlock doesn't depend on."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from operator import attrgetter
from typing import Any

from oarlock.compat.manners import MissingAttributeError, catchable


class AbsentOpenCVError(Exception):
    """Is `cv2.error` where there is no OpenCV."""


@cache
def opencv() -> Any:
    return import_module("cv2") if find_spec("cv2") else None


def attribute(path: str) -> Any:
    if not opencv():
        raise MissingAttributeError(f"cv2.{path} is OpenCV's own, and OpenCV isn't installed")
    return attrgetter(path)(opencv())


def error_type() -> type[Exception]:
    return opencv().error if opencv() else AbsentOpenCVError


def threads() -> int | None:
    """As `cv2.setNumThreads` has left them."""
    return max(int(opencv().getNumThreads()), 1) if opencv() else None


@contextmanager
def as_opencv_errors() -> Iterator[None]:
    with catchable(error_type()):
        yield
