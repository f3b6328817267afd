"""A sweep's folder: a line for each finished run, so that a killed sweep goes on where it stopped."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...errors import InputError
from ...folders import new_folder
from .. import sources
from ..stored import read_record
from .plan import FORMAT, Plan
from .workers import Done


class Journal:
    def __init__(self, folder: Path, plan: Plan) -> None:
        self.path = folder / "runs.jsonl"
        identity = json.loads(json.dumps(plan.identity()))
        if not (folder / "sweep.json").exists():
            with new_folder(folder) as draft:
                record = {"format": FORMAT, "name": plan.name, "identity": identity}
                (draft / "sweep.json").write_text(json.dumps(record, indent=2), encoding="utf-8")
                (draft / self.path.name).touch()
        stored = read_record(folder / "sweep.json", FORMAT)["identity"]
        for what, value in identity.items():
            if stored.get(what) != value:
                raise InputError(f"{folder} holds another sweep: {what} changed. Choose a new folder")
        if (study := folder / "study.toml").exists() and (seeds := sources.read(study)[0]["seeds"]) > plan.study.seeds:
            raise InputError(f"{folder} holds a sweep of {seeds} seeds; ask for at least that many")
        plan.save(folder)

    def read(self) -> list[Done]:
        """A last line that a kill cut short is dropped."""
        with self.path.open("a+b") as file:
            file.seek(0)
            content = file.read()
            whole = content[: content.rfind(b"\n") + 1]
            file.truncate(len(whole))
        try:
            return [json.loads(line) for line in whole.splitlines()]
        except ValueError as error:
            raise InputError(f"{self.path} is damaged: {error}") from None

    def keep(self, results: Iterable[Done]) -> Iterator[Done]:
        with self.path.open("a", encoding="utf-8") as file:
            for done in results:
                file.write(json.dumps(done) + "\n")
                file.flush()
                yield done
