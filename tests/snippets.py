"""Runs a page's code blocks in order, in the working folder. CONTRIBUTING.md has the convention."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

from oarlock.cli import main


class Snippet(NamedTuple):
    place: str
    language: str
    code: str
    needs_published: bool = False
    excuse: str = ""


def read_snippets(page):
    snippets, mark = [], ""
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        place = f"{page.name}:{token.map and token.map[0] + 1}"
        comment = re.fullmatch(r"(?s)<!--(.*)-->\s*", token.content) if token.type == "html_block" else None
        if comment and (setup := re.fullmatch(r"(?s) setup\n(.*)", comment[1])):
            snippets.append(Snippet(place, "python", setup[1]))
        elif token.type in ("fence", "code_block") and token.info not in (
            "text",
            "c",
            "cmake",
            "csharp",
            "swift",
            "js",
            "html",
        ):
            language = "sh" if token.type == "code_block" else token.info
            assert language in ("python", "sh"), f"{place}: a fenced block is python, sh, c, cmake or text"
            excuse = mark.removeprefix("not run:").strip() if mark.startswith("not run:") else ""
            snippets.append(Snippet(place, language, token.content, mark == "published models", excuse))
        mark = comment[1].strip() if comment else ""
    return snippets


def run_line(line):
    """A plain `oarlock` command runs in this process, which saves its start-up."""
    words = shlex.split(line, comments=True)
    if words[:1] == ["oarlock"] and not re.search(r"[|&;<>*$]", line):
        assert not main(words[1:], "oarlock", standalone_mode=False), line
    elif os.name == "nt":
        subprocess.run([sys.executable, *words[1:]] if words[:1] == ["python"] else line, check=True)
    else:
        subprocess.run(["bash", "-o", "pipefail", "-ec", line], check=True)


def run_page(page, with_published):
    names = {"__name__": "__main__"}
    for snippet in read_snippets(page):
        if snippet.excuse or (snippet.needs_published and not with_published):
            continue
        print(f"Running {snippet.place}", file=sys.stderr, flush=True)
        if snippet.language == "python":
            exec(compile(snippet.code, snippet.place, "exec"), names)
        else:
            for line in snippet.code.replace("\\\n", "").splitlines():
                run_line(line)


if __name__ == "__main__":
    run_page(Path(sys.argv[1]), "--published" in sys.argv)
