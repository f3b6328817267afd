"""The check on circles of imports, which `make lint` runs."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[1] / ".ci/circles.py"
LATE = "def later():\n    from . import a\n"
FOR_TYPES = "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from . import a\n"


@pytest.mark.parametrize(("last", "status"), [("from . import b", 0), (LATE, 1), (FOR_TYPES, 1)])
def test_only_a_circle_of_more_than_two_files_fails(tmp_path, last, status):
    (tmp_path / "three").mkdir()
    for name, text in {"__init__": "", "a": "from . import b", "b": "from . import a, c", "c": last}.items():
        (tmp_path / f"three/{name}.py").write_text(text)
    done = subprocess.run([sys.executable, CHECK, "three"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, "Circle of imports" in done.stderr) == (status, bool(status))
