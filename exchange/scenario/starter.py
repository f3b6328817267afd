"""What `exchange new` writes."""

import os
from importlib.resources import files
from pathlib import Path

from ..errors import InputError


def write_starter(folder: Path) -> list[Path]:
    targets = [folder / "my_scenario.toml", folder / "my_agents.py"]
    for target in targets:
        if os.path.lexists(target):
            raise InputError(f"{target} already exists; name another folder, as in: exchange new second")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for target in targets:
            target.write_bytes((files("exchange_scenarios") / "starter" / target.name).read_bytes())
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}") from None
    return targets
