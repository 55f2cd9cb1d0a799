"""The native back end's time by source layer, beside what one core can do at best."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from oarlock import ops
from oarlock.ir import Op, Origin
from oarlock.runtime.peaks import Peaks
from oarlock.runtime.profile import Cost


@dataclass(frozen=True)
class LayerTime:
    """A layer's figures include the layers that are fused into its kernels."""

    name: str
    type: str
    kernels: list[str]
    in_numpy: bool
    """Whether any part of it has no kernel."""
    arithmetic: str | None
    """What its largest product rounds its operands to. None if it has no product."""
    ms: float
    share_of_time: float
    gflops_per_second: float
    share_of_peak: float | None
    """None for arithmetic that is narrower than float32, whose peak is another."""
    gigabytes_per_second: float
    share_of_bandwidth: float


def by_layer(costs: Sequence[Cost], peaks: Peaks) -> list[LayerTime]:
    groups: dict[Origin, list[Cost]] = defaultdict(list)
    for cost in costs:
        groups[cost.origin].append(cost)
    total = sum(cost.seconds for cost in costs)

    def summed(origin: Origin, own: list[Cost]) -> LayerTime:
        seconds = sum(cost.seconds for cost in own)
        work, traffic = sum(cost.operations for cost in own) / seconds, sum(cost.bytes for cost in own) / seconds
        share_of_peak = None if any(cost.arithmetic for cost in own) else work / peaks.operations_per_second
        rates = work / 1e9, share_of_peak, traffic / 1e9, traffic / peaks.bytes_per_second
        kernels, arithmetic = list(map(_kernel, own)), _arithmetic(max(own, key=lambda cost: cost.operations))
        in_numpy, ms = not all(cost.native for cost in own), seconds * 1000
        return LayerTime(origin.name, origin.kind, kernels, in_numpy, arithmetic, ms, seconds / total, *rates)

    return list(itertools.starmap(summed, groups.items()))


def chrome_trace(costs: Sequence[Cost]) -> dict[str, Any]:
    """The kernels end to end, each with its median time, in the format that Perfetto and chrome://tracing open."""
    nanoseconds = itertools.accumulate((round(cost.seconds * 1e9) for cost in costs), initial=0)
    events = [
        {
            "name": cost.origin.name or cost.origin.kind,
            "cat": cost.origin.kind,
            "ph": "X",
            "ts": start / 1000,
            "dur": (stop - start) / 1000,
            "pid": 1,
            "tid": 1,
            "args": {
                "kernel": _kernel(cost),
                "arithmetic": _arithmetic(cost),
                "inputs": list(map(str, cost.inputs)),
                "outputs": list(map(str, cost.outputs)),
                "flops": cost.operations,
                "bytes": cost.bytes,
            },
        }
        for cost, (start, stop) in zip(costs, itertools.pairwise(nanoseconds), strict=True)
    ]
    return {"traceEvents": events, "displayTimeUnit": "ms"}


def _arithmetic(cost: Cost) -> str | None:
    return cost.arithmetic or (cost.inputs[0].dtype.name if cost.operations else None)


def _kernel(cost: Cost) -> str:
    return _describe(cost.op) + " in NumPy" * (not cost.native)


def _describe(op: Op) -> str:
    match op:
        case ops.Fused():
            parts = [op.head] if op.head else []
            return " + ".join(map(_describe, parts + [step.op for step in op.formula.steps]))
        case ops.Elementwise():
            return op.function
        case ops.Conv() | ops.ConvTranspose():
            size, stride = "x".join(map(str, op.window.sizes)), max(op.window.strides)
            return f"{type(op).__name__} {size}{f'/{stride}' * (stride > 1)}{' grouped' * (op.groups > 1)}"
    return type(op).__name__
