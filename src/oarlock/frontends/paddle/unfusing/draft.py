"""An operator's record while it is being taken apart."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, TypeVar

from oarlock.errors import ModelError
from oarlock.formats.paddle_records import OperatorRecord

T = TypeVar("T")

KERNEL = "__@kernel_type_attr@__"
"""The kernel that the optimiser chose: operator/alias/target/precision/layout."""
_TARGETS = {"2": "x86", "5": "opencl"}
_INT8_PRECISION = "2"


class Draft:
    """A record being edited. Attributes that aren't taken are left for the operator's function to read or refuse."""

    def __init__(self, record: OperatorRecord) -> None:
        self.type, self.inputs, self.outputs = record.type, dict(record.inputs), dict(record.outputs)
        self.attributes = dict(record.attributes)
        kernel = dict(enumerate(self.take(KERNEL, "").split("/")))
        self.alias = kernel.get(1, "")
        """Tells an operator's kernels apart, as in `int8_out` or `fp32_to_int8`."""
        self.has_int8_kernel = kernel.get(3) == _INT8_PRECISION
        self.quantized = self.take("enable_int8", False) | self.take("enable_int16", False)
        self._slot = next((slot for slot in ("Out", "Output", "Y") if slot in self.outputs), "")
        self.result = self.outputs[self._slot][0] if self._slot else ""
        self._record = replace(record, lite_target=_TARGETS.get(kernel.get(2, ""), ""))
        self._leaders: list[OperatorRecord] = []
        self._followers: list[OperatorRecord] = []

    def take(self, name: str, default: T) -> T:
        """Removes an attribute, which must be of the same kind as `default`."""
        value = self.attributes.pop(name, default)
        if isinstance(default, int | float) and isinstance(value, int):
            value = type(default)(value)
        if not isinstance(value, type(default)):
            raise ModelError(f"the attribute {name} must be of type {type(default).__name__}, but is {value!r}")
        return value

    def take_numbers(self, *names: str) -> tuple[float, ...]:
        """Removes attributes that mean the same, each a number or a list of them, and gives the first."""
        found = [self.attributes.pop(name) for name in names if name in self.attributes] or [()]
        numbers = found[0] if isinstance(found[0], tuple) else (found[0],)
        if not all(isinstance(number, int | float) for number in numbers):
            raise ModelError(f"the attribute {names[0]} must hold numbers, but is {found[0]!r}")
        return numbers

    def take_input(self, *slots: str) -> list[str]:
        for slot in slots:
            if slot in self.inputs:
                return self.inputs.pop(slot)
        raise ModelError(f"the input {slots[0]} is missing")

    def drop(self, *names: str) -> None:
        for name in names:
            self.attributes.pop(name, None)

    def round_input(self, slot: str, scale: float) -> None:
        self.inputs[slot] = [self.before(f"{slot}/rounded", "calib", {"Input": self.inputs[slot]}, "Out", scale=scale)]

    def before(self, role: str, type: str, inputs: dict[str, list[str]], output: str, **attributes: Any) -> str:
        """Adds an operator ahead of this one, and gives the name of its result."""
        name = f"{self.result}/{role}"
        self._leaders.append(OperatorRecord(type, inputs, {output: [name]}, attributes))
        return name

    def then(self, type: str, inputs: dict[str, list[str]] | None = None, slot: str = "X", **attributes: Any) -> None:
        """Adds an operator that takes the result so far in `slot`, and gives the new one."""
        if not self.result:
            raise ModelError("it has no output")
        self._followers.append(OperatorRecord(type, {slot: [], **(inputs or {})}, {"Out": [self.result]}, attributes))

    def records(self) -> list[OperatorRecord]:
        records = [
            replace(self._record, type=self.type, inputs=self.inputs, outputs=self.outputs, attributes=self.attributes)
        ]
        for follower in self._followers:
            # The result may reuse the name of an operand that a follower still needs, so it is written last.
            step, last = f"{self.result}/{records[-1].type}", records.pop()
            records.append(replace(last, outputs=last.outputs | {"Out" if records else self._slot: [step]}))
            records.append(replace(follower, inputs={slot: names or [step] for slot, names in follower.inputs.items()}))
        return self._leaders + records
