"""The vector language that kernels are written in, and its way to machine code."""

from oarlock.jit.code import Code, Generator, Variable
from oarlock.jit.compiler import Routine, load_routines
from oarlock.jit.memory import Floats, Ints
from oarlock.jit.target import TARGETS, Target, choose_target
from oarlock.jit.values import Bool, Float, Index, Int

__all__ = [
    "TARGETS",
    "Bool",
    "Code",
    "Float",
    "Floats",
    "Generator",
    "Index",
    "Int",
    "Ints",
    "Routine",
    "Target",
    "Variable",
    "choose_target",
    "load_routines",
]
