"""The manual's pages, and the belljar commands that they show."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(sudo )?(/\S+/)?belljar \S")


def commands() -> list[str]:
    """Each distinct command, in a shell block or in backticks. Other blocks hold output."""
    found = (text.strip() for page in PAGES for text in code_in(page.read_text()))
    return sorted({text for text in found if COMMAND.match(text)})


def code_in(page: str) -> Iterator[str]:
    for language, block in BLOCK.findall(page):
        yield from re.findall(r"`([^`\n]+)`", block)
        for line in block.splitlines():
            if language == "sh" or line.startswith("$ "):
                line = line.removeprefix("$ ").replace("cargo run --release --", "belljar")
                yield line.split("  #")[0]
    for span in re.findall(r"`([^`]+)`", BLOCK.sub("", page)):
        yield " ".join(span.split())


def links(page: Path) -> list[str]:
    """Those that stay in the repository."""
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text()))
    return re.findall(r"\]\((?!https?:)([^)]+)\)", prose)


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
