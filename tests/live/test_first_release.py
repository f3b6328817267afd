"""What version 0.1.0 stored goes on working. It wrote first_release/unfinished, and was stopped in step 4."""

import shutil
from pathlib import Path

import pytest
from live_rig import PATIENCE, on_embedded

import exchange

DIGEST = "a9b212a5af65664001b9bb35ba0b30d6fe973a51995c80b48f21e706aff8e710"  # from its `exchange run arena.toml`


@on_embedded
@pytest.mark.parametrize(("scenario", "out"), [("unfinished", None), ("arena.toml", "unfinished")])
def test_an_unfinished_journal_resumes_by_its_folder_or_by_the_first_command(rig, scenario, out):
    shutil.copytree(Path(__file__).with_name("first_release"), ".", dirs_exist_ok=True)
    server = rig.serve(scenario, out=out, seed=None)
    assert not server.done(), server.exception()
    assert exchange.connect("steady.py:Steady")["digest"] == server.result(PATIENCE).digest == DIGEST
    stored = exchange.load("unfinished")
    assert stored.replay() == len(stored.events)
    assert Path("unfinished").stat().st_mode & 0o077 == 0


def test_an_unfinished_journal_does_not_resume_under_a_changed_scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("first_release"), tmp_path / "copy"))
    with pytest.raises(exchange.InputError, match="holds another run"):
        exchange.serve("arena.toml", out="unfinished", set={"steps": 7})
