"""Exports for wasm32 beside onnxruntime-web, in Node. Run alone, it takes the models' folders."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean, median

from inputs import make_input
from networks import NETWORKS, ONNX
from tables import print_heading, print_row, times

MODELS = ("mobilenet_v2", "resnet18", "ppocr_v4_det", "ppocr_v4_rec")
PEER = "onnxruntime-web@1.31.1"
PEER_FOLDER = Path(__file__).parents[1] / "build" / "web"
SETTINGS = {"one thread": 1, "each at its default threads": 0}


def install_peer() -> None:
    PEER_FOLDER.mkdir(parents=True, exist_ok=True)
    quietly = "--silent", "--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts"
    subprocess.run(["npm", "install", "--prefix", PEER_FOLDER, *quietly, PEER], check=True)


def export(folder: Path, out: Path) -> None:
    """For any size, as the ONNX file is."""
    command = [sys.executable, "-m", "oarlock", "export", folder, "--dynamic", "--target", "wasm32", "-o", out]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    make_input(folder.name, NETWORKS[folder.name].shape).tofile(out / "in.bin")


def compare_on_the_web(folders: Sequence[Path]) -> None:
    if not (folders := [folder for folder in folders if folder.name in MODELS]):
        return
    install_peer()
    node = subprocess.run(["node", "--version"], check=True, capture_output=True, text=True).stdout.strip()
    with tempfile.TemporaryDirectory() as scratch:
        print_heading("For wasm32", "Model", "Module and code", "Weights")
        for folder in folders:
            export(folder, out := Path(scratch, folder.name))
            module, code, weights = ((out / f"model.{x}").stat().st_size for x in ("mjs", "wasm", "weights"))
            print_row([f"`{folder.name}`", f"{(module + code) / 1e3:.0f} KB", f"{weights / 1e6:.1f} MB"])
        for title, threads in SETTINGS.items():
            columns = "Model", "Threads", "Oarlock", "onnxruntime-web", "Speed", "Start and first run"
            print_heading(f"Node {node} and {PEER}, {title}, in ms", *columns)
            speeds = []
            for folder in folders:
                job = {"folder": str(Path(scratch, folder.name)), "onnx": str(folder / ONNX), "threads": threads}
                job |= {"peer": str(PEER_FOLDER), "shape": NETWORKS[folder.name].shape}
                command = ["node", Path(__file__).with_suffix(".mjs"), json.dumps(job)]
                ours, theirs = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
                speeds.append(median(b / a for a, b in zip(ours["turns"], theirs["turns"], strict=True)))
                teams, starts = (f"{ours[key]:.0f} and {theirs[key]:.0f}" for key in ("threads", "start"))
                medians = (f"{median(engine['turns']):.1f}" for engine in (ours, theirs))
                print_row([f"`{folder.name}`", teams, *medians, times(speeds[-1]), starts])
            print(f"\nGeometric mean {times(geometric_mean(speeds))}")


if __name__ == "__main__":
    compare_on_the_web([Path(folder) for folder in sys.argv[1:]])
