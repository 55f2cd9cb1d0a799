"""The part of the header that depends on the system: threads, and asking the CPU what it has.

It defines these, before the interface:

    model_team                                  A session's helper threads.
    model_team_start(team, helpers, help, state)  Each one calls help(state, its number from 1) after every wake.
    model_team_wake(team), model_team_stop(team)
    MODEL_THREADED                              0 under MODEL_NO_THREADS, where those do nothing.
    model_cpu_suits()                           Whether the CPU has all of the target's features.
    model_cpu_has_FEATURE()                     On AArch64: dotprod, fullfp16 and i8mm.
"""

from __future__ import annotations

from importlib import resources

from oarlock.export.platforms import Platform
from oarlock.export.system import cpu


def system_code(platform: Platform) -> str:
    """C, with the prefix `model`. It belongs outside `extern "C"`."""
    if platform.triple == "wasm32":
        return "\n".join([cpu.checks(platform), _text("wasm.h")])
    threads = "win32.h" if "windows" in platform.triple else "posix.h"
    return "\n".join([cpu.checks(platform), _text("team.h").replace("$primitives\n", _text(threads))])


def _text(file: str) -> str:
    return resources.files(__package__).joinpath(file).read_text("ascii")
