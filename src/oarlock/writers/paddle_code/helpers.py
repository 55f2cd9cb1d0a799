"""Picks from `library/` the definitions that a written model uses."""

from __future__ import annotations

import ast
import functools
from importlib import resources


@functools.cache
def helper_sources() -> dict[str, str]:
    files = sorted((resources.files(__package__) / "library").iterdir(), key=lambda file: file.name)
    texts = [file.read_text(encoding="utf-8") for file in files if file.name.endswith(".py")]
    return {
        node.name: ast.get_source_segment(text, node) or ""
        for text in texts
        for node in ast.parse(text).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
    }


def names_in(source: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}


def helpers_for(source: str) -> list[str]:
    """The helpers that `source` names, and those that they name in turn."""
    sources = helper_sources()
    needed: set[str] = set()
    pending = names_in(source) & sources.keys()
    while pending:
        needed |= pending
        pending = {name for helper in pending for name in names_in(sources[helper]) if name in sources} - needed
    return [text for name, text in sources.items() if name in needed]
