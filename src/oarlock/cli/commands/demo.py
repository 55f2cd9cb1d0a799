"""`oarlock demo`."""

from __future__ import annotations

import time
from pathlib import Path

import click

import oarlock
from oarlock.cli import options
from oarlock.cli.batch.inputs import inputs_in
from oarlock.cli.demo import MODEL, SAMPLE, read_digits
from oarlock.cli.progress import spinner
from oarlock.cli.text import examples, print_json, say
from oarlock.jit import choose_target
from oarlock.program import Precision


@click.command(epilog=examples("demo", "demo digits.png --json"))
@click.argument("image", type=click.Path(path_type=Path), default=SAMPLE)
@options.precision
@options.as_json
@options.plugin
def demo(image: Path, precision: Precision, as_json: bool) -> None:
    """Read a line of digits, with a small Paddle model.

    IMAGE is a picture of one line. By default, it is a sample.
    """
    with spinner("Loading"):
        start = time.perf_counter()
        model = oarlock.load(MODEL, precision=precision)
        loaded = time.perf_counter()
        lines = [read_digits(model, *input) for input in inputs_in(image)]
        read_ms, load_ms = (time.perf_counter() - loaded) * 1000, (loaded - start) * 1000
    if as_json:
        print_json({"text": "\n".join(lines), "read_ms": read_ms, "load_ms": load_ms, "isa": choose_target().name})
        return
    for text in lines:
        say(f"Text: {text or '(no digits found)'}")
    say(f"Time: {read_ms:.1f} ms to open and read it, {load_ms:.0f} ms to load the model")
    say(f"Instruction set: {choose_target().name}")
