"""Paddle Lite's predictors and their tensors."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oarlock import InputError, convert
from oarlock.compat.errors import catchable
from oarlock.compat.paddlelite.lite.config import BaseConfig, CxxConfig
from oarlock.compat.paddlelite.lite.places import CPU_TARGETS, VERSION, PrecisionType, TargetType
from oarlock.compat.session import Handle, Session, Slot, named
from oarlock.compat.stand_ins import AnyPath, returning, warn_cpu_only


def _as_lists(dtype: str) -> tuple[Callable[..., None], Callable[[Tensor], list[Any]]]:
    """The setter and the getter of a tensor's items as a flat list. Lite would take other items' bytes for these."""

    @catchable()
    def set_items(self: Tensor, data: ArrayLike, type: TargetType = TargetType.Host) -> None:
        slot, items = self._slot, np.asarray(data, dtype)
        if items.size != np.prod(slot.shape):
            raise InputError(f"{slot.name!r} has the shape {slot.shape}, but got {items.size} items: call resize first")
        self.from_numpy(items.reshape(slot.shape), type)

    @catchable()
    def get_items(self: Tensor) -> list[Any]:
        if (array := self._slot.array).dtype != dtype:
            raise InputError(f"{self._slot.name!r} holds {array.dtype}, not {dtype}: read it with numpy()")
        return list(array.ravel().tolist())

    return set_items, get_items


class Tensor(Handle, original="paddlelite.lite.Tensor"):
    def resize(self, shape: Iterable[int]) -> None:
        self._slot.resize(shape)

    def from_numpy(self, array: ArrayLike, place: TargetType = TargetType.Host) -> None:
        if place not in CPU_TARGETS:
            warn_cpu_only("paddlelite", place.name)
        self._slot.array = np.array(array, order="C")

    @catchable()
    def numpy(self) -> NDArray[Any]:
        """The tensor's own memory, as in Lite."""
        return self._slot.array.view()

    def precision(self) -> PrecisionType:
        return PrecisionType[self._slot.dtype.name.upper().replace("FLOAT", "FP")]

    target = returning(TargetType.Host)
    set_float_data, float_data = _as_lists("float32")
    set_int8_data, int8_data = _as_lists("int8")
    set_uint8_data, uint8_data = _as_lists("uint8")
    set_int32_data, int32_data = _as_lists("int32")


@catchable()
def _numbered(slots: Sequence[Slot], index: int, role: str) -> Slot:
    if not 0 <= index < len(slots):
        raise InputError(f"the model has no {role} {index}. Its {role}s are {[slot.name for slot in slots]}")
    return slots[index]


class LightPredictor(Session, original="paddlelite.lite.LightPredictor"):
    def get_input(self, index: int) -> Tensor:
        return Tensor(_numbered(self._inputs, index, "input"))

    def get_output(self, index: int) -> Tensor:
        return Tensor(_numbered(self._outputs, index, "output"))

    def get_input_by_name(self, name: str) -> Tensor:
        return Tensor(named(self._inputs, name, "input"))

    def get_output_by_name(self, name: str) -> Tensor:
        return Tensor(named(self._outputs, name, "output"))

    def run(self) -> None:
        self._run()

    get_version = returning(VERSION)


class CxxPredictor(LightPredictor, original="paddlelite.lite.CxxPredictor", accepts="Synchronize"):
    def __init__(self, config: CxxConfig) -> None:
        super().__init__(config._load())
        self._program, self._params = config._sources()
        is_for_x86 = any(place.target == TargetType.X86 for place in config._places)
        self._target: Literal["x86", "arm"] = "x86" if is_for_x86 else "arm"

    @catchable()
    def save_optimized_model(self, name: AnyPath) -> None:
        convert(self._program, f"{os.fspath(name)}.nb", to="nb", weights=self._params, target=self._target, force=True)


def create_paddle_predictor(config: BaseConfig) -> LightPredictor:
    return CxxPredictor(config) if isinstance(config, CxxConfig) else LightPredictor(config._load())
