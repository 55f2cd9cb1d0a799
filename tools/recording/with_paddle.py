"""Builds, saves and runs a case with whichever of Paddle 1.8, 2.6 and 3 is installed."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any, Sequence

import numpy as np
import paddle
from cases import Lod, NetCase, OperatorCase, Recording, Weight

RELEASE = int(paddle.__version__[0])
if RELEASE == 1:
    from paddle import fluid as base
    from paddle import fluid as static
    from paddle.fluid.io import append_fetch_ops, prepend_feed_ops
else:
    from paddle import base, static
    from paddle.static.io import append_fetch_ops, prepend_feed_ops

    paddle.enable_static()
PLACE = base.CPUPlace()


def record(case: OperatorCase | NetCase) -> Recording:
    main, startup, executor = static.Program(), static.Program(), static.Executor(PLACE)
    with static.scope_guard(base.core.Scope()), base.unique_name.guard(), static.program_guard(main, startup):
        if RELEASE == 1:
            main.random_seed = startup.random_seed = 1
        else:
            paddle.seed(1)
        feeds, runs, fetches = build_net(case) if isinstance(case, NetCase) else build_operator(case, main)
        executor.run(startup)
        recording = Recording(save_pir(feeds, fetches, executor) if RELEASE == 3 else save(feeds, fetches, executor))
        for inputs in runs:
            feed = {f"in{index}": as_tensor(operand) for index, operand in enumerate(inputs)}
            try:
                results = executor.run(main, feed=feed, fetch_list=fetches, return_numpy=False)
            except Exception:
                if not case.refused:
                    raise
                results = []
            if case.refused and results:
                raise ValueError("Paddle doesn't refuse it")
            recording.runs.append((inputs, [Lod(np.array(tensor), tensor.lod()) for tensor in results]))
    return recording


def declare(index: int, operands: Sequence[Any], free: bool = False) -> Any:
    arrays = [operand.data if isinstance(operand, Lod) else operand for operand in operands]
    shape = [-1 if free or len(set(sizes)) > 1 else sizes[0] for sizes in zip(*(array.shape for array in arrays))]
    levels = len(operands[0].lod) if isinstance(operands[0], Lod) else 0
    return static.data(f"in{index}", [-1, *shape[1:]] if levels else shape, arrays[0].dtype.name, lod_level=levels)


def as_tensor(operand: Any, tensor: Any = None) -> Any:
    if RELEASE == 3:
        return operand
    tensor = base.core.LoDTensor() if tensor is None else tensor
    tensor.set(operand.data if isinstance(operand, (Lod, Weight)) else operand, PLACE)
    tensor.set_lod(operand.lod if isinstance(operand, Lod) else [])
    return tensor


def build_net(case: NetCase) -> tuple[list[Any], Sequence[Sequence[Any]], list[Any]]:
    feeds = [declare(index, operands) for index, operands in enumerate(zip(*case.runs))]
    built = case.build(*feeds)
    return feeds, case.runs, list(built) if isinstance(built, (list, tuple)) else [built]


def build_operator(case: OperatorCase, program: Any) -> tuple[list[Any], Sequence[Sequence[Any]], list[Any]]:
    block, feeds, fed = program.global_block(), [], []

    def variable(name: str, operand: Any) -> Any:
        if isinstance(operand, Weight):
            as_tensor(operand, static.global_scope().var(name).get_tensor())
            return block.create_var(name=name, shape=operand.data.shape, dtype=operand.data.dtype, persistable=True)
        # Paddle would refuse fixed sizes while it builds the program, which leaves no model to record.
        feeds.append(declare(len(feeds), [operand], free=case.refused))
        fed.append(operand)
        return feeds[-1]

    inputs = {
        slot: [variable(f"{slot}{i}", x) for i, x in enumerate(operands if isinstance(operands, list) else [operands])]
        for slot, operands in case.inputs.items()
    }
    slots = base.framework.OpProtoHolder.instance().get_op_proto(case.type).outputs
    counts = {**{slot.name: 1 for slot in slots if not slot.dispensable}, **case.outputs}
    outputs = {slot: [block.create_var(name=f"out_{slot}{i}") for i in range(n)] for slot, n in counts.items()}
    block.append_op(type=case.type, inputs=inputs, outputs=outputs, attrs=dict(case.attributes))
    return feeds, [fed], [output for slot in case.outputs for output in outputs[slot]]


def save(feeds: list[Any], fetches: list[Any], executor: Any) -> dict[str, bytes]:
    """Saves the program as it stands. `save_inference_model` would add operators, and drop unused inputs."""
    program = static.default_main_program().clone()
    prepend_feed_ops(program, [variable.name for variable in feeds])
    append_fetch_ops(program, [variable.name for variable in fetches])
    for block in program.blocks:
        for operator in block.ops:
            operator.desc.remove_attr("op_callstack")
    program.desc._set_version()
    with tempfile.TemporaryDirectory() as folder:
        saver = base.io if RELEASE == 1 else paddle.distributed.io
        saver.save_persistables(executor, folder, program, "model.pdiparams")
        return {"model.pdmodel": program.desc.serialize_to_string(), **files_in(folder)}


def save_pir(feeds: list[Any], fetches: list[Any], executor: Any) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        static.save_inference_model(f"{folder}/model", feeds, fetches, executor)
        return files_in(folder)


def files_in(folder: str) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}
