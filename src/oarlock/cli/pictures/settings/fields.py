"""What the toolkits' settings share. A step's function takes the file's fields, with the toolkit's defaults."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from oarlock.cli.pictures.preprocessing import NormalizeStep, Size, Step
from oarlock.errors import UnsupportedError
from oarlock.ops.resampling import Method

T = TypeVar("T")
Steps = list[Step]

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
OPENCV_METHODS: dict[object, Method] = {
    **dict.fromkeys((0, "nearest"), "nearest"),
    **dict.fromkeys((1, "linear", "bilinear"), "linear"),
    **dict.fromkeys((2, "cubic", "bicubic"), "cubic"),
    **dict.fromkeys((3, "area"), "area"),
    **dict.fromkeys((4, "lanczos4"), "lanczos"),
}


def build(table: Mapping[str, Callable[..., Steps]], name: str, fields: Mapping[str, Any]) -> Steps:
    if name not in table:
        raise UnsupportedError(f"Oarlock doesn't know the step {name!r}")
    try:
        inspect.signature(table[name]).bind(**fields)
    except TypeError as error:
        raise UnsupportedError(f"Oarlock doesn't know this form of the step {name!r}: {error}") from None
    return table[name](**fields)


def model_name(settings: Mapping[str, Any]) -> str | None:
    """Only a file for PaddleX has one."""
    name = (settings.get("Global") or {}).get("model_name")
    return None if name is None else str(name)


def one_of(table: Mapping[Any, T], key: Any, what: str) -> T:
    if (folded := key.lower() if isinstance(key, str) else key) not in table:
        raise UnsupportedError(f"Oarlock doesn't know the {what} {key!r}")
    return table[folded]


def opencv_method(name: Any) -> Method:
    return one_of(OPENCV_METHODS, name, "interpolation")


def length(value: Any) -> int:
    if not 1 <= int(value) < 2**52:
        raise ValueError(f"{value} is no size")
    return int(value)


def height_first(value: Any) -> Size:
    first, second = value if isinstance(value, list | tuple) else (value, value)
    return length(first), length(second)


def width_first(value: Any) -> Size:
    return height_first(value)[::-1]


def number(value: Any) -> float:
    """Also a quotient such as `1./255.`, which the toolkits hand to `eval`."""
    if isinstance(value, str) and "/" in value:
        top, bottom = value.split("/")
        return float(top) / float(bottom)
    return float(value)


def numbers(value: Any) -> tuple[float, ...]:
    return tuple(map(number, value if isinstance(value, list | tuple) else [value]))


def normalize(scale: Any, mean: Any, std: Any) -> NormalizeStep:
    if 0 in (number(scale), *numbers(std)):
        raise ValueError("a scale or a std is 0")
    return NormalizeStep(number(scale), numbers(mean), numbers(std))


def names(values: Any) -> list[str]:
    if any(isinstance(value, list | dict) for value in values or []):
        raise ValueError("a label is no plain text")
    return [str(value) for value in values or []]
