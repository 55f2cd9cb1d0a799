"""Runs a drop-in's script on the real package, and stores what it notes for the tests.

.venv/bin/python tools/dropins/record.py caffe PYTHON_WITH_CAFFE
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
from dropin_scripts import SCRIPTS, recording_path, take_notes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("framework", choices=SCRIPTS)
    parser.add_argument("python", type=Path)
    args = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        notes = take_notes([args.python.absolute()], args.framework, Path(folder))
    lines = (f"{json.dumps(name)}: {json.dumps(value, separators=(',', ':'))}" for name, value in notes.items())
    recording_path(args.framework).write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
