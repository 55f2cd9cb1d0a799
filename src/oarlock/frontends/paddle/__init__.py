"""Paddle programs to the graph."""

from oarlock.frontends.paddle.importer import import_paddle

__all__ = ["import_paddle"]
