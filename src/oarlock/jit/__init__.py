"""The vector language that kernels are written in, and its way to machine code."""

from oarlock.jit.code import Code, Generator, Variable
from oarlock.jit.compiler import Compiled, Recipe, compile_function
from oarlock.jit.memory import Floats, Ints
from oarlock.jit.target import TARGETS, Target, choose_target
from oarlock.jit.values import Bool, Float, Index, Int

__all__ = [
    "TARGETS",
    "Bool",
    "Code",
    "Compiled",
    "Float",
    "Floats",
    "Generator",
    "Index",
    "Int",
    "Ints",
    "Recipe",
    "Target",
    "Variable",
    "choose_target",
    "compile_function",
]
