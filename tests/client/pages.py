"""The code blocks of a docs page. Unpack all of them, so that a new block fails until it has a test."""

import ast
import inspect
import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page):
    return re.findall(r"^```\w*\n(.*?)^```", (DOCS / page).read_text(), re.MULTILINE | re.DOTALL)


async def run(block, names):
    """Runs a Python block, which may await, with `names` as its globals."""
    outcome = eval(compile(block, "the page", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    if inspect.isawaitable(outcome):
        await outcome
    return names
