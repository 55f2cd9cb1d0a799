"""Reads and writes Paddle Lite's `.nb` files."""

from oarlock.formats.lite.containers import LiteModel, read_lite
from oarlock.formats.lite.writing import write_nb

__all__ = ["LiteModel", "read_lite", "write_nb"]
