"""The vector language that kernels are written in, and its way to machine code."""

from oarlock.jit.code import Code, Generator, Variable
from oarlock.jit.compiler import Routine, load_routines
from oarlock.jit.conversions import DTYPES, Item
from oarlock.jit.integers import Integer
from oarlock.jit.memory import Floats, Ints, Items, Pointer
from oarlock.jit.target import TARGETS, Target, choose_target
from oarlock.jit.values import Bool, Float, Index, Int

__all__ = [
    "DTYPES",
    "TARGETS",
    "Bool",
    "Code",
    "Float",
    "Floats",
    "Generator",
    "Index",
    "Int",
    "Integer",
    "Ints",
    "Item",
    "Items",
    "Pointer",
    "Routine",
    "Target",
    "Variable",
    "choose_target",
    "load_routines",
]
