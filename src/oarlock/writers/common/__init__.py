"""What every writer needs."""

from oarlock.writers.common import decompositions
from oarlock.writers.common.naming import Names
from oarlock.writers.common.ports import without_lod
from oarlock.writers.common.refusal import InexpressibleError, Refusals

__all__ = ["InexpressibleError", "Names", "Refusals", "decompositions", "without_lod"]
