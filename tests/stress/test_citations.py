"""The tests that the manual cites exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def defined():
    python = (re.findall(r"def (test_\w+)", it.read_text()) for it in ROOT.glob("tests/**/*.py"))
    rust = (
        re.findall(r"#\[test\]\s+fn (\w+)", it.read_text()) for it in ROOT.glob("crates/**/*.rs")
    )
    return {name for names in (*python, *rust) for name in names}


@pytest.mark.parametrize("page", ["guarantees.md", "known-faults.md"])
def test_each_cited_test_exists(page):
    # Python's tests by their prefix; Rust's have none, and are sentences in a table's last column.
    text = (ROOT / "docs" / page).read_text()
    last_cells = " ".join(re.findall(r"\|([^|\n]*)\|$", text, re.MULTILINE))
    cited = {
        *re.findall(r"`(test_\w+)`", text),
        *re.findall(r"`([a-z]+(?:_[a-z0-9]+){2,})`", last_cells),
    }
    assert cited and cited - defined() == set()
