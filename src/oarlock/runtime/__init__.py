"""Runs graphs: the reference interpreter, and binding and replay of native kernels."""
