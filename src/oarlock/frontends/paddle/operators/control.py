"""Branches, loops, and the copies that carry variables through them."""

from __future__ import annotations

from functools import partial

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.paddle.control_flow import branch, repeat
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.scope import Scope
from oarlock.ir import Value
from oarlock.ops import Emitter


def _nothing(scope: Scope) -> None:
    pass


def _copy(source: str, target: str, scope: Scope) -> None:
    scope.own[target] = scope.peek(source)


@imports("assign", "rnn_memory_helper")
def assign(g: Emitter, op: Operator) -> None:
    """Programs copy variables that nothing has written yet, so only a later use of the copy is an error."""
    op.ignore("dtype")
    op.results[op.output_name()] = op.scope.peek(op.input_name())


@imports("memcpy", "memcpy_d2h")
@imports("memcpy_h2d", confirmed=False)
def memcpy(g: Emitter, op: Operator) -> None:
    op.ignore("dst_place_type")
    op.results[op.output_name()] = op.scope.read(op.input_name())


@imports("pylayer")
def pylayer(g: Emitter, op: Operator) -> None:
    """Its first block is the forward pass, which reads and writes the variables around it."""
    op.ignore("Input", "skip_eager_deletion_vars")
    op.leave()
    op.block("blocks").run(op.scope)


@imports("write_back")
def write_back(g: Emitter, op: Operator) -> None:
    """Lite renames a variable at each write, and ends a block by copying the last name's contents to the first."""
    op.ignore("Dep_LoDTensor", "Dep_LoDTensorArray", "tensor_array_copy")
    kind = "LoDTensorArray" if op.has("Src_LoDTensorArray") else "LoDTensor"
    op.results[op.input_name(f"Dst_{kind}")] = op.scope.peek(op.input_name(f"Src_{kind}"))


@imports("if")
def if_(g: Emitter, op: Operator) -> None:
    blocks = op.block("false_block"), op.block("true_block")
    leaving = sorted({name for block in blocks for name in block.leaving})
    branch(op.scope, op.input("Cond"), [block.run for block in blocks], leaving)


@imports("conditional_block", "conditional_block_infer")
def conditional_block(g: Emitter, op: Operator) -> None:
    op.ignore("Cond", "Input", "skip_eager_deletion_vars")
    op.leave()
    if op.attribute("is_scalar_condition", False):
        holds = op.input("Cond")
    else:  # It runs unless an input is empty.
        sizes = g.integers([1, *map(g.shape, op.inputs("Input"))])
        holds = g.apply(ops.Reduce("all"), g.elementwise("greater", sizes, 0))
    block = op.block()
    branch(op.scope, holds, [_nothing, block.run], block.leaving)


@imports("select_input")
def select_input(g: Emitter, op: Operator) -> None:
    op.leave()
    target = op.output_name()
    if not (sources := op.input_names("X")):
        raise ModelError("the input X is missing")
    branch(op.scope, op.input("Mask"), [partial(_copy, source, target) for source in sources], [target])


@imports("select_output")
def select_output(g: Emitter, op: Operator) -> None:
    op.leave()
    source, targets = op.input_name(), op.output_names()
    branch(op.scope, op.input("Mask"), [partial(_copy, source, target) for target in targets], targets)


@imports("while")
def while_(g: Emitter, op: Operator) -> None:
    op.ignore("X", "skip_eager_deletion_vars")
    op.leave()
    block, condition = op.block(), op.input_name("Condition")

    def step(scope: Scope) -> Value:
        block.run(scope)
        return scope.read(condition).value

    loop = partial(repeat, step=step, carried=block.carried, leaving=block.leaving, forms=block.forms)
    branch(op.scope, op.input("Condition"), [_nothing, loop], block.leaving)


@imports("assert")
def assert_(g: Emitter, op: Operator) -> None:
    op.ignore("Data", "summarize")  # What Paddle prints beside the error.
    g.apply_all(ops.Check("the model's own assertion fails", standalone=True), op.input("Cond"))
