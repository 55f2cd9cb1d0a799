"""Tries the drop-in for ONNX Runtime on RapidOCR at its defaults, offline. This Python must have the real one."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from check import OFFLINE, figures
from material import PAGES
from readers import Reader, difference, read_in_turns

PROGRAM = Path(__file__).resolve().parent / "clients/use_default_rapidocr.py"


def readers_of(page: str, python: Path) -> list[Reader]:
    program = [PROGRAM, "onnxruntime", page, "0"]
    return [
        Reader("Oarlock", [python, "-m", "oarlock.compat", "--onnxruntime", *program], {}),
        Reader("ONNX Runtime", [sys.executable, *program], {}),
    ]


def compare(page: str, python: Path, rounds: int, folder: Path) -> bool:
    """Whether both find the same."""
    ours, real = readers = readers_of(page, python)
    read_in_turns(readers, 1 + rounds, folder)
    fault = ours.failure or real.failure or difference(ours.found, real.found)
    print(f"RapidOCR 3.10.0 at its defaults, {page}, on Oarlock and on ONNX Runtime: {fault or 'the same'}")
    figures(readers)
    if rounds and not fault:
        print(f"  Oarlock has {median(real.seconds) / median(ours.seconds):.2f}x the speed", flush=True)
    return not fault


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=Path, help="a Python that has RapidOCR and Oarlock, and no ONNX Runtime")
    parser.add_argument("--rounds", type=int, default=5, help="timed readings after the first")
    args = parser.parse_args()
    python = args.python.absolute()
    os.environ.update(OFFLINE, PYTHONDONTWRITEBYTECODE="")
    if not subprocess.run([python, "-c", "import onnxruntime"], capture_output=True).returncode:
        raise SystemExit(f"{python} must have no ONNX Runtime.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for page, render in PAGES.items():
            render().save(folder / page)
        read_in_turns(readers_of("prose.png", python)[:1], 1, folder)  # So that no timed process compiles kernels.
        differing = [page for page in PAGES if not compare(page, python, args.rounds, folder)]
    if differing:
        raise SystemExit(f"These differ: {', '.join(differing)}")


if __name__ == "__main__":
    main()
