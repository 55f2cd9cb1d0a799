"""The native loops that replay a block's steps, on one thread or on a team.

A team shares a board of integers. Each thread has a queue there with a contiguous part of the step's tiles, so that
it mostly reads what it wrote itself in the step before. When its own queue is empty, it takes from the others'.
Whoever finishes a step's last tile posts the next step. So a step waits for tiles and never for threads, and the
caller can finish alone.

A queue's counters only ever rise. A late thread therefore can't claim a tile of a step that is over, and one that
has claimed a tile knows that the step, and the memory that it refers to, stays until that tile is reported.
"""

from __future__ import annotations

from oarlock.jit import Code, Floats, Index, Int, Ints, Variable
from oarlock.program.kernel import is_stopped
from oarlock.program.layout import Step

SLOT = 16
"""Integers. What different threads write lies this far apart, since cores fetch cache lines in pairs."""
RUNNING, THREADS, ADDRESSES, SCRATCH, SCRATCH_BYTES, STEP, YIELD, HELD = range(8)
"""`RUNNING` is set for one block. The host sets `HELD` for all of them, which keeps helpers awake in between."""
UNFINISHED = SLOT
QUEUES = 2 * SLOT
NEXT_TICKET, LAST_TICKET, TICKET_TO_TILE = range(3)
PATIENCE = 20_000
"""Pauses, of 15 to 70 ns, after which an idle helper goes back to its host."""
PAUSES_BETWEEN_YIELDS = 64
"""The thread that holds the awaited tile may be waiting for this very core. `YIELD` has a function that gives it up."""


def _run_tile(code: Code, step: Step, addresses: Ints, tile: Int, scratch: Floats) -> None:
    with code.when(~is_stopped(code, addresses)):
        share = tile, tile + 1, step.tiles, code.integer(0)
        code.call(addresses[step.kernel], step.arguments, addresses, *share, scratch)


def replay_alone(code: Code) -> None:
    step, addresses, scratch = Variable(Step.at(code.parameter(Int))), code.parameter(Ints), code.parameter(Floats)
    with code.repeat() as leave_if:
        leave_if(step.value.tiles.equals(0))
        with code.loop(step.value.tiles) as tile:
            _run_tile(code, step.value, addresses, tile, scratch)
        step.value = Step.at(step.value.next)


def lead(code: Code, board: Ints, work: Int, first: Int, addresses: Ints, scratch: Int, scratch_bytes: Index) -> None:
    """Replays the steps from `first` on, as a team's thread 0. `work` is the address of the function below."""
    board[ADDRESSES], board[SCRATCH], board[SCRATCH_BYTES] = code.address(addresses), scratch, scratch_bytes
    (board + RUNNING).release(1)
    code.call(work, board, code.integer(0), first)


def work(code: Code) -> None:
    """Thread 0 brings the first step, and returns when all are done. Others bring 0, and return after `PATIENCE`."""
    board, thread, first_step = code.parameter(Ints), code.parameter(Int), code.parameter(Int)
    threads, due, idle = board[THREADS], Variable(first_step), Variable(code.integer(0))

    def run_tile(step: Step, tile: Int) -> None:
        scratch = code.pointer(Floats, board[SCRATCH] + thread * board[SCRATCH_BYTES])
        _run_tile(code, step, code.pointer(Ints, board[ADDRESSES]), tile, scratch)

    def post(step: Variable[Step]) -> None:
        with code.repeat() as leave_if:  # A lone tile isn't worth telling the others about.
            leave_if(~step.value.tiles.equals(1))
            run_tile(step.value, code.integer(0))
            step.value = Step.at(step.value.next)
        tiles = step.value.tiles
        board[STEP], board[UNFINISHED] = code.address(step.value), tiles
        with code.loop(threads) as owner:
            queue, first, stop = board + QUEUES + owner * SLOT, tiles * owner // threads, tiles * (owner + 1) // threads
            with code.when(first < stop):
                last = queue[LAST_TICKET]
                queue[TICKET_TO_TILE] = first - last
                (queue + LAST_TICKET).release(last + stop - first)
        with code.when(tiles.equals(0)):
            (board + RUNNING).release(0)

    def drain(queue: Ints, finished: Variable[Int]) -> None:
        with code.repeat() as leave_if:
            ticket = (queue + NEXT_TICKET).acquire()
            leave_if(ticket >= (queue + LAST_TICKET).acquire())
            with code.when((queue + NEXT_TICKET).compare_and_swap(ticket, ticket + 1)):
                run_tile(Step.at(board[STEP]), ticket + queue[TICKET_TO_TILE])
                finished.value += 1

    with code.repeat() as leave_if:
        with code.when(~due.value.equals(0)):
            post(Variable(Step.at(due.value)))
            due.value = code.integer(0)
        finished = Variable(code.integer(0))
        with code.loop(thread, thread + threads) as owner:
            drain(board + QUEUES + code.select(owner < threads, owner, owner - threads) * SLOT, finished)
        with code.when(finished.value > 0):
            step, idle.value = Step.at(board[STEP]), code.integer(0)
            with code.when((board + UNFINISHED).fetch_add(0 - finished.value).equals(finished.value)):
                due.value = step.next
        with code.when(finished.value.equals(0)):
            leave_if(thread.equals(0).choose((board + RUNNING).acquire().equals(0), idle.value > PATIENCE))
            idle.value += 1
            code.pause()
            with code.when((idle.value % PAUSES_BETWEEN_YIELDS).equals(0)):
                code.call(board[YIELD])
