"""The files of its own project that a Python or JavaScript script may import."""

import posixpath
import re
import sys
from collections.abc import Iterator

from nodgate.model.recipes.project import joined

JAVASCRIPT = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts")
# Of the files that one call's scripts import, and of their texts together.
MAX_IMPORTS, MAX_IMPORTED_TEXT = 16, 64 * 1024


def python_imports(text: str) -> Iterator[str]:
    """Top-level names. It may give some too many."""
    for source, names in re.findall(r"\bfrom +(\w+)|\bimport +([\w., ]+)", text):
        yield from [source] if source else re.findall(r"(?:^|,) *(\w+)", names)


def is_installed_module(name: str) -> bool:
    """A file of such a name beside a script is imported in its place, even by another module."""
    return name in sys.stdlib_module_names or name in ("pytest", "yaml")


def python_module(script: str, name: str) -> str:
    return joined(posixpath.dirname(script), f"{name}.py")


def python_packages(script: str, name: str) -> list[str]:
    """Beside it, and where a test in `tests/` finds its project's code."""
    folders = (joined(posixpath.dirname(script), each) for each in (".", "src", "..", "../src"))
    return [f"{folder}/{name}/__init__.py" for folder in folders]


def javascript_imports(text: str) -> list[str]:
    return re.findall(r"""\b(?:from|import|require)\s*+\(?\s*+["'](\.\.?/[\w./-]+)["']""", text)


def javascript_modules(script: str, name: str) -> list[str]:
    """Which of them is taken depends on the runtime."""
    path = joined(posixpath.dirname(script), name)
    if name.endswith((*JAVASCRIPT, ".json")):
        return [path, *([f"{path[:-2]}ts"] if name.endswith("js") else [])]
    endings = (".js", ".jsx", ".ts", ".tsx", ".json")
    return [path, manifest(path), *(f"{path}{index}{ending}" for index in ("", "/index") for ending in endings)]


def manifest(folder: str) -> str:
    """It may name any file as the one to import."""
    return f"{folder}/package.json"
