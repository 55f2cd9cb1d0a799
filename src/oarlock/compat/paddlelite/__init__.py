"""Stands in for `paddlelite`."""

from oarlock.compat.manners import missing_from
from oarlock.compat.paddlelite import lite

__all__ = ["lite"]
__getattr__ = missing_from("paddlelite")
