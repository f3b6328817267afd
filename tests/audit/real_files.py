"""Real files are read in place, from beside the repository."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATA = ROOT.parent / "shared" / "data"
needs_files = pytest.mark.skipif(not DATA.is_dir(), reason="the real files are not beside the repository")


def documented(page):
    """The cells of each table row that starts with the name of a CSV file."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    rows = re.findall(r"^\| (`\S+\.csv` \|.*) \|$", text, re.MULTILINE)
    return [[cell.strip("`") for cell in row.split(" | ")] for row in rows]
