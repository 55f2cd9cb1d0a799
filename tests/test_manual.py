"""The snippets of the README and of docs/ work."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from samples import PUBLISHED, ROOT, published, write_samples
from snippets import read_snippets

PAGES = {page: read_snippets(page) for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def pages_with(needs_published):
    runs = {page: [x for x in snippets if not x.excuse] for page, snippets in PAGES.items()}
    return [pytest.param(x, id=x.name) for x in runs if any(y.needs_published == needs_published for y in runs[x])]


def run_page(page, folder, *options):
    """Each page has a process, since a snippet may patch modules or register operators."""
    write_samples(folder)
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each process would compile all of the source again.
    command = [sys.executable, ROOT / "tests/snippets.py", page, *options]
    finished = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize("page", pages_with(needs_published=False))
def test_a_pages_snippets_run(page, tmp_path):
    run_page(page, tmp_path)


@pytest.mark.shared
@pytest.mark.parametrize("page", pages_with(needs_published=True))
def test_a_pages_snippets_run_with_published_models(page, tmp_path):
    for name, case in PUBLISHED.items():
        (tmp_path / name).symlink_to(published(case))
    run_page(page, tmp_path, "--published")


@pytest.mark.parametrize("snippet", [pytest.param(x, id=x.place) for page in PAGES for x in PAGES[page] if x.excuse])
def test_a_snippet_that_cannot_run_is_reported(snippet):
    if snippet.language == "python":
        compile(snippet.code, snippet.place, "exec")
    pytest.skip(f"{snippet.place}: {snippet.excuse}")
