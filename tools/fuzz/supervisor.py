"""Runs numbered cases in workers whose memory and time are capped, so that a crash or a hang is one more outcome."""

import faulthandler
import itertools
import multiprocessing
import re
import resource
import signal
import tempfile
import traceback
from collections import Counter
from dataclasses import dataclass, field

CASES_PER_WORKER = 1000
"""Kernels stay loaded until their process ends."""
ADDRESS_SPACE_BYTES = 3 * 2**30
RESIDENT_BYTES = 2**30
CPU_SECONDS = 20
"""For one case. Unlike the time on the clock, it doesn't depend on what else the machine is doing."""
SILENT_SECONDS = 300


@dataclass(frozen=True)
class Outcome:
    kind: str
    details: str = ""
    is_fault: bool = True
    triggered: Counter = field(default_factory=Counter)


def supervise(attempt, numbers):
    """Each number with the outcome of `attempt(number)`."""
    numbers = iter(numbers)
    while batch := list(itertools.islice(numbers, CASES_PER_WORKER)):
        while batch:
            for outcome in _outcomes_of_one_worker(attempt, tuple(batch)):
                yield batch.pop(0), outcome


def _outcomes_of_one_worker(attempt, numbers):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryFile("w+") as last_words, receiver:
        worker = context.Process(target=_work, args=(attempt, numbers, sender, last_words))
        worker.start()
        sender.close()
        try:
            while receiver.poll(SILENT_SECONDS):
                yield receiver.recv()
            yield Outcome("deadlock")
        except EOFError:
            worker.join()
            if worker.exitcode:
                last_words.seek(0)
                yield _post_mortem(worker.exitcode, last_words.read())
        finally:
            worker.kill()
            worker.join()


def _work(attempt, numbers, sender, last_words):
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE_BYTES, ADDRESS_SPACE_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable(last_words)
    faulthandler.register(signal.SIGPROF, last_words, chain=True)
    for number in numbers:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            outcome = attempt(number)
        except Exception as error:
            stack = "".join(traceback.format_exception(error))
            outcome = Outcome(_located(type(error).__name__, reversed(stack.splitlines())), stack)
        if (peak := resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024) > RESIDENT_BYTES:
            sender.send(Outcome("too much memory", f"{peak:,} bytes, and then: {outcome.kind}\n{outcome.details}"))
            return
        sender.send(outcome)


def _post_mortem(status, stack):
    ending = "too slow" if status == -signal.SIGPROF else signal.strsignal(-status) if status < 0 else "exit"
    return Outcome(_located(ending, stack.splitlines()), stack)


def _located(ending, stack):
    """With the innermost of Oarlock's functions, which tells one kind of fault from another."""
    places = (re.search(r'src/oarlock/(.+)", line \d+,? in (.+)', line) for line in stack)
    return next((f"{ending} in {place[1]}:{place[2]}" for place in places if place), ending)
