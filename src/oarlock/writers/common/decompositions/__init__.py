"""Importing a module registers its decompositions."""

from oarlock.writers.common.decompositions import detections, slices, views

__all__ = ["detections", "slices", "views"]
