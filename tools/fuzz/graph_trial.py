"""Runs random graphs, and counts what they trigger: each line of the passes, and each choice of layout and kernel."""

import inspect
import sys
import warnings
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from graphs import check_fast, check_native, machines
from random_graphs import RandomGraph
from supervisor import Outcome

import oarlock
from oarlock import ops
from oarlock.compiler import PASSES
from oarlock.program.layout import RUN_BANDS, State, Step
from oarlock.runtime.execution import Execution

BLOCKS = 4
PACKAGE = Path(oarlock.__file__).parent
TRACED = {str(path) for path in (PACKAGE / "passes").glob("*.py") if path.stem not in ("__init__", "rewriter")}

LEAVING_ALONE = ("except", "raise", "return None", "return levels, None", "return results", "return super()")
"""How the lines start that refuse a graph, or leave it as it is."""

STAGED = "dense from int8", "dense windows from int8", "dense windows from float32"
WITH_EPILOGUES = {
    "Conv": ("dense", "dense windows", "depthwise 1", "depthwise 2", "winograd 4", "winograd 6", *STAGED),
    "ConvTranspose": ("dense windows", "depthwise 1", "dense windows from int8"),
    "MatMul": ("dense", "batched", "dense from int8"),
    "Resize": ("resize",),
    "Sample": ("sample",),
    "LayerNorm": ("layer_norm",),
}
ALONE = {
    "Conv": ("dense", "dense windows", "pad"),
    "Pool": ("pool",),
    "AdaptivePool": ("pool", "reduce_columns"),
    "Reduce": ("reduce_rows", "reduce_columns"),
    "Fused": ("apply_formula",),
    "Softmax": ("softmax",),
    "Gather": ("gather",),
    "ArgBest": ("best_of_columns",),
    **dict.fromkeys(("Transpose", "Slice", "Concat", "Pad"), ("copy_items",)),
}
EXPECTED = {
    *(f"{op} by {kernel} with an epilogue" for op, kernels in WITH_EPILOGUES.items() for kernel in kernels),
    *(f"{op} by {kernel}" for op, kernels in ALONE.items() for kernel in kernels),
    *(f"Conv in the layout {layout}" for layout in ("CHANNELS_LAST", "FIRST_TO_LAST")),
    *(f"an epilogue's operand of {spread}" for spread in ops.Spread),
    "bands",
}


def try_graph(seed, number):
    case = RandomGraph([seed, number], BLOCKS)
    with warnings.catch_warnings(action="error"), _counting() as (counts, passes):
        machine = machines()[number % len(machines())]
        check_native(case.build, *case.runs, passes=passes, numpy_ops=case.numpy_ops, on=[machine])
        if number % 3 == 0:
            check_fast(case.build, *case.runs, on=machine)
    return Outcome("agreed", is_fault=False, triggered=counts)


@contextmanager
def _counting():
    """Gives the counts, and passes that add to them."""
    counts, enter = Counter(), Execution._enter

    def counted(call):
        """A block that has just been bound is in the workspace."""
        words, segment, start = call.words, call.segment, call.words[State.steps]

        def following(address, link):
            while address and words[(step := (address - words[words[State.addresses]]) // 8) + Step.tiles]:
                yield step
                address = words[step + link]

        for step in following(words[start + Step.next], Step.next):
            counts["bands"] += words[step + Step.kernel] == RUN_BANDS
            for member in following(words[step + Step.members], Step.later_member):
                kernel = {**segment.resources, **segment.deferred}[words[member + Step.kernel]]
                if source := segment.sources.get(words[member + Step.source]):
                    counts.update(_choices(source.op, kernel))
        enter(call)

    with mock.patch.object(Execution, "_enter", counted):
        yield counts, [_traced(rewrite, counts) for rewrite in PASSES]


def _choices(op, kernel):
    head, name = getattr(op, "head", None) or op, kernel.generator.__name__
    for settings in kernel.settings[:1]:
        variant = getattr(settings, "size", None) or getattr(settings, "group", None)
        name += f" {variant}" if variant else " windows" * bool(getattr(settings, "windows", 0))
        name += f" from {staging.dtype}" if (staging := getattr(settings, "staging", None)) else ""
    yield f"{type(head).__name__} by {name}{' with an epilogue' * (head is not op)}"
    if isinstance(head, ops.Conv):
        yield f"Conv in the layout {head.layout.name}"
    for settings in kernel.settings:
        for term in getattr(getattr(settings, "epilogue", settings), "terms", ()):
            yield f"an epilogue's operand of {term.spread}"


def _traced(rewrite, counts):
    def note_line(frame, event, _):
        if frame.f_code.co_filename in TRACED:
            counts[frame.f_code.co_filename, frame.f_lineno] += 1
            return note_line
        return None

    def run(graph):
        sys.settrace(note_line)
        try:
            return rewrite(graph)
        finally:
            sys.settrace(None)

    return run


def never_triggered(counts):
    lines = (f"{path}:{number}: {text}" for path, number, text in _rule_lines() if not counts[path, number])
    return [*sorted(EXPECTED - (+counts).keys()), *lines]


def _rule_lines():
    for path in sorted(TRACED):
        source = Path(path).read_text()
        lines = source.splitlines()
        for number in sorted(set(_line_numbers(compile(source, path, "exec")))):
            if not (text := lines[number - 1].strip()).startswith(LEAVING_ALONE):
                yield path, number, text


def _line_numbers(code):
    if code.co_flags & inspect.CO_NEWLOCALS:
        yield from (number for _, _, number in code.co_lines() if number and number != code.co_firstlineno)
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _line_numbers(inner)
