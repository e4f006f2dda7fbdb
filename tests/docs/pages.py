"""The project's Markdown pages, read as a browser would show them."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted(str(page.relative_to(ROOT)) for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


class Excerpt(NamedTuple):
    page: str
    line: int
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


@cache
def _tokens(page):
    return MarkdownIt("commonmark").enable("table").parse((ROOT / page).read_text())


def blocks(*languages, pages=PAGES):
    return [
        Excerpt(page, token.map[0] + 1, token.content)
        for page in pages
        for token in _tokens(page)
        if token.type == "fence" and token.info in languages
    ]


def _inline(*kinds):
    for page in PAGES:
        for token in _tokens(page):
            yield from ((page, token.map[0] + 1, child) for child in token.children or () if child.type in kinds)


def code_spans():
    return [Excerpt(page, line, span.content) for page, line, span in _inline("code_inline")]


def links():
    found = _inline("link_open", "image")
    return [Excerpt(page, line, link.attrs.get("href") or link.attrs["src"]) for page, line, link in found]


def anchors(page):
    """As GitHub makes them."""
    tokens = _tokens(page)
    headings = (tokens[index + 1] for index, token in enumerate(tokens) if token.type == "heading_open")
    titles = ("".join(child.content for child in heading.children) for heading in headings)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
