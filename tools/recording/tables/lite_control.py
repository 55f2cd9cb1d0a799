"""Branches and loops after Paddle Lite's optimiser, which in 2.10 renames variables and copies them back."""

from lite_cases import optimised

SOURCES = [
    "control.paddle2:if shapes differ",
    "control.paddle2:while breaks",
    "control.paddle2:while nested",
    "control.paddle2:array overwritten",
    "stepping.paddle1:if else",
]

CASES = [
    *(optimised(source, "arm") for source in SOURCES),
    *(optimised(source, "arm", wheel="2.10") for source in SOURCES[:3]),
]
