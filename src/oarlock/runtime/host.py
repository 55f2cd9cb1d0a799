"""Makes a program ready to run in this process."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from oarlock import engine
from oarlock.engine.workspace import Machine
from oarlock.ir import Array, Runner, Value
from oarlock.jit import Routine, load_routines
from oarlock.ops import View
from oarlock.program import HostStep, NativeStep, Program
from oarlock.reference import NumpyTask, Schedule
from oarlock.runtime.arenas import Arenas
from oarlock.runtime.blas import with_blas_threads
from oarlock.runtime.cores import usable_cores
from oarlock.runtime.execution import Execution, Host


def link(program: Program, machine: Machine) -> Runner:
    runner = _runner(program, host_for(program, machine))
    uses_numpy = any(isinstance(step, HostStep) and not isinstance(step.node.op, View) for step in program.steps)
    return with_blas_threads(machine.threads, runner) if uses_numpy else runner


def host_for(program: Program, machine: Machine) -> Host:
    """Compiles what the cache lacks of the program's kernels."""
    entry, helpers = engine.entry_point(program.target), engine.helper_routines(program.target)
    load_routines([*kernels_of(program), entry, *helpers.values()], usable_cores())
    return Host(machine, entry, helpers, Arenas())


def kernels_of(program: Program) -> Iterator[Routine]:
    """All but those that wait for a size that needs them."""
    for step in program.steps:
        if isinstance(step, NativeStep):
            yield from (x for x in step.segment.resources.values() if isinstance(x, Routine))
        else:
            yield from (kernel for region in step.regions for kernel in kernels_of(region))


def _runner(program: Program, host: Host) -> Runner:
    tasks = [task_for(step, host) for step in program.steps]
    if (
        len(tasks) == 1
        and isinstance(task := tasks[0], NativeTask)
        and program.inputs == task.inputs
        and program.outputs == task.outputs
    ):
        return task.run
    return Schedule(program.inputs, tasks, program.outputs).run


def task_for(step: NativeStep | HostStep, host: Host) -> NativeTask | NumpyTask:
    if isinstance(step, NativeStep):
        return NativeTask(step, host)
    return NumpyTask(step.node, [_runner(region, host) for region in step.regions])


class NativeTask:
    """Keeps a workspace for each call that it has had at once."""

    def __init__(self, step: NativeStep, host: Host) -> None:
        self.inputs: Sequence[Value] = step.inputs
        self.outputs: Sequence[Value] = step.outputs
        self._segment, self._host = step.segment, host
        self._idle: list[Execution] = []

    def run(self, operands: Sequence[Array]) -> list[Array]:
        try:
            execution = self._idle.pop()
        except IndexError:  # Other threads take them too, so looking first would be no use.
            execution = Execution(self._segment, self._host)
        results = execution.run(operands)
        self._idle.append(execution)  # Not after an error: an interrupted one may still be running.
        return results
