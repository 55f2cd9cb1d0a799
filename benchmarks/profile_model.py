"""Print the time of each of a model's kernels on one thread, beside the limits that are measured on this machine."""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from networks import NETWORKS
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from oarlock import ops
from oarlock.cli.text import printable
from oarlock.frontends import import_model
from oarlock.jit import choose_target
from oarlock.runtime.peaks import measure_peaks
from oarlock.runtime.profile import Cost, profile


def kind(op: object) -> str:
    if isinstance(op, ops.Fused):
        return kind(op.head) if op.head else "Formula"
    if isinstance(op, ops.Conv | ops.ConvTranspose):
        size, stride = "x".join(map(str, op.window.sizes)), max(op.window.strides)
        return f"{type(op).__name__} {size}{f'/{stride}' * (stride > 1)}{' grouped' * (op.groups > 1)}"
    return type(op).__name__


def describe(cost: Cost) -> list[str]:
    op = cost.node.op
    epilogue = " ".join(step.op.function[:3] for step in op.formula.steps) if isinstance(op, ops.Fused) else ""
    shapes = " > ".join("x".join(map(str, types[0].shape)) for types in (cost.inputs, cost.outputs) if types)
    return [printable(str(cost.node.origin)), kind(op) + " in NumPy" * (not cost.native), epilogue, shapes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, metavar="MODEL", help="with one float input")
    parser.add_argument("--shape", help="such as 1,3,224,224; by default the benchmark's")
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--bands", action="store_true", help="time each chain as it really runs, under its last kernel")
    arguments = parser.parse_args()
    shape = list(map(int, arguments.shape.split(","))) if arguments.shape else NETWORKS[arguments.model.name].shape
    image, target = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32), choose_target()
    costs = profile(import_model(arguments.model, None).graph, [image], target, arguments.runs, arguments.bands)
    limits = measure_peaks(target)

    figures = (Column(name, justify="right") for name in ("µs", "GFLOP/s", "GB/s", "µs over the limit"))
    table = Table("Source", "Kernel", "Epilogue", "Shapes", *figures, box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1))
    by_kind: Counter[str] = Counter()
    for cost in costs:
        least = max(cost.operations / limits.operations_per_second, cost.bytes / limits.bytes_per_second)
        rates = (amount / cost.seconds / 1e9 for amount in (cost.operations, cost.bytes))
        numbers = (cost.seconds * 1e6, *rates, (cost.seconds - least) * 1e6)
        table.add_row(*map(Text, describe(cost)), *(f"{number:.0f}" for number in numbers))
        by_kind[kind(cost.node.op)] += cost.seconds * 1e3
    Console(width=170).print(table)
    print(f"{by_kind.total():.2f} ms:", ", ".join(f"{name} {ms:.2f}" for name, ms in by_kind.most_common()))
    peak, bandwidth = (limit / 1e9 for limit in limits)
    print(f"Limits on {target.name}: {peak:.0f} GFLOP/s, and {bandwidth:.0f} GB/s beyond the second-level cache")


if __name__ == "__main__":
    main()
