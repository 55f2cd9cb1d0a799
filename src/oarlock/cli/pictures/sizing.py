"""Rules for a picture's new size that several toolkits share. They compute with `Real`s, so an export can too."""

from __future__ import annotations

from collections.abc import Callable

from oarlock.cli.pictures.preprocessing import ResizeStep, Size, describe_size
from oarlock.ir import Dim, maximum
from oarlock.ir.reals import Number, Real, larger, smaller
from oarlock.ops.resampling import Method


def to_size(size: Size, method: Method = "linear") -> ResizeStep:
    return ResizeStep(describe_size(size), lambda height, width: size, method)


def by_factor(
    goal: str,
    factor: Callable[[Real, Real], Number],
    method: Method = "linear",
    rounding: Callable[[Real], Number] = Real.round,
) -> ResizeStep:
    """Keeps the proportions."""

    def rule(height: Real, width: Real) -> tuple[Number, Number]:
        return rounding(height * factor(height, width)), rounding(width * factor(height, width))

    return ResizeStep(goal, rule, method)


def to_short_side(size: int, method: Method = "linear") -> ResizeStep:
    return by_factor(f"a short side of {size}", lambda *sides: size / smaller(*sides), method)


def to_long_side(size: int) -> ResizeStep:
    return by_factor(f"a long side of {size}", lambda *sides: size / larger(*sides))


def to_fit(size: Size, method: Method) -> ResizeStep:
    goal = f"fit in {describe_size(size)} either way up"
    return by_factor(goal, lambda *sides: smaller(max(size) / larger(*sides), min(size) / smaller(*sides)), method)


def in_multiples(resize: ResizeStep, multiple: int, rounding: Callable[[Real], Dim] = Real.round) -> ResizeStep:
    def rule(height: Real, width: Real) -> tuple[Number, Number]:
        down, across = (maximum(1, rounding(Real.of(side) / multiple)) for side in resize.rule(height, width))
        return down * multiple, across * multiple

    return ResizeStep(f"{resize.goal}, in multiples of {multiple}", rule, resize.method)
