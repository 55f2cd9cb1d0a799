"""Reads Paddle Lite's `.nb` files."""

from oarlock.formats.lite.containers import LiteModel, read_lite

__all__ = ["LiteModel", "read_lite"]
