"""Importing a module registers its decompositions."""

from oarlock.writers.common.decompositions import slices, views

__all__ = ["slices", "views"]
