"""What users install runs outside the checkout."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.slow


def demo_after_installing(source, folder):
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    subprocess.run([folder / "env/bin/pip", "install", "-q", source], check=True)
    finished = subprocess.run([folder / "env/bin/oarlock", "demo"], cwd=folder, capture_output=True, text=True)
    assert (finished.returncode, finished.stderr) == (0, "")
    return finished.stdout


def test_a_wheel_runs_the_demo(tmp_path):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("oarlock-*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert "oarlock/py.typed" in archive.namelist()
    assert "3141592653" in demo_after_installing(wheel, tmp_path)


def test_an_install_from_git_runs_the_demo(tmp_path):
    assert "3141592653" in demo_after_installing(f"git+{ROOT.as_uri()}", tmp_path)
