"""`oarlock demo`."""

from __future__ import annotations

import time
from pathlib import Path

import click

import oarlock
from oarlock.cli import options
from oarlock.demo import MODEL, SAMPLE, read_digits
from oarlock.jit import choose_target


@click.command()
@click.argument("image", type=click.Path(path_type=Path), default=SAMPLE)
@options.plugin
def demo(image: Path) -> None:
    """Read a line of digits from IMAGE, or from a sample picture, with a small Paddle model."""
    start = time.perf_counter()
    model = oarlock.load(MODEL)
    loaded = time.perf_counter()
    text = read_digits(model, image)
    read = time.perf_counter()
    click.echo(f"Text: {text or '(no digits found)'}")
    click.echo(
        f"Time: {(read - loaded) * 1000:.1f} ms to open and read it, {(loaded - start) * 1000:.0f} ms to load the model"
    )
    click.echo(f"Instruction set: {choose_target().name}")
