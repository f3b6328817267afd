"""A folder may come from someone else, or be in use by another command."""

import subprocess
import sys
from pathlib import Path

import pytest
from scenes import iid, kelly, office, scene

import exchange
from exchange.cli.main import main

COIN = scene(iid(0.3, 0.7), office(spread=0.02), kelly(iid(0.3, 0.7)), steps=5)
QUICK = {"seeds": 1, "jobs": 1, "explain": 0, "null": 0}
PAID = """
from pathlib import Path
import exchange

Path("called").touch()

class Paid(exchange.Forecaster):
    def forecast(self, view):
        return [0.5, 0.5]
"""


@pytest.fixture(autouse=True)
def precious(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine").mkdir()
    Path("mine/notes").write_text("precious")
    yield
    assert {path.name: path.read_text() for path in Path("mine").iterdir()} == {"notes": "precious"}


@pytest.fixture
def command(monkeypatch):
    def status(*words):
        monkeypatch.setattr(sys, "argv", ["exchange", *words])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code

    return status


@pytest.mark.parametrize("kind", ["paid.py:Paid", "paid:Paid"])
def test_a_folders_code_runs_only_when_asked_for(kind, command, monkeypatch):
    Path("paid.py").write_text(PAID)
    monkeypatch.syspath_prepend(".")
    exchange.run(COIN, agents={"office": {"kind": kind, "spread": 0.02}}, out="theirs")
    Path("called").unlink()
    sys.modules.pop("paid", None)
    exchange.load("theirs").report("page.html")
    assert command("replay", "theirs") == command("report", "theirs", "--export", "csv") == 0
    assert not Path("called").exists()
    assert f"{kind} again. If you trust that code, use --explain" in Path("theirs/report.html").read_text(
        encoding="utf-8"
    )
    assert command("report", "theirs", "--explain") == 0 and Path("called").exists()
    sys.modules.pop("paid", None)


def test_built_in_kinds_are_still_explained():
    exchange.run(COIN, out="theirs")
    assert "log evidence lost" in exchange.load("theirs").report("page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", [".report.html.unfinished", "report.html"])
def test_a_report_is_not_written_through_a_link(name, command):
    exchange.run(COIN, out="theirs")
    Path("theirs", name).symlink_to("../mine/notes")
    assert command("report", "theirs", "--no-explain") == 0
    assert Path("mine/notes").read_text() == "precious" and Path("theirs/report.html").stat().st_size > 10**6


def test_an_export_is_not_written_through_a_link(command):
    exchange.run(COIN, out="theirs")
    Path("theirs/export").symlink_to("../mine")
    assert command("report", "theirs", "--no-explain", "--export", "csv") == 2


@pytest.mark.parametrize(("name", "target"), [("runs.jsonl", "../mine/notes"), ("inputs", "../mine")])
def test_a_sweep_does_not_go_on_through_a_link(name, target):
    Path("paid.py").write_text(PAID)
    terms = {"agents": {"office": {"kind": "paid.py:Paid"}}, "out": "theirs", **QUICK}
    exchange.sweep(COIN, **terms)
    Path("theirs", name).rename("moved")
    Path("theirs", name).symlink_to(target)
    with pytest.raises(exchange.InputError, match="is a link"):
        exchange.sweep(COIN, **terms)


def test_the_starter_is_not_written_through_a_link(command):
    Path("my_agents.py").symlink_to("mine/new")
    assert command("new") == 2


@pytest.mark.parametrize("first", ["run", "sweep"])
def test_a_second_command_on_one_folder_is_refused_before_it_works(first):
    second = ["sweep", "coin", "--seeds", "1", "--jobs", "1"] if first == "sweep" else ["run", "coin"]
    answers = []

    class Meanwhile(exchange.Agent):
        def act(self, view):
            if not answers:
                words = [sys.executable, "-m", "exchange", *second, "--set", "steps=2", "--out", "same"]
                answers.append(subprocess.run(words, capture_output=True, text=True))

    getattr(exchange, first)(COIN, agents={"me": Meanwhile}, out="same", **(QUICK if first == "sweep" else {}))
    assert answers[0].returncode == 2 and "another command is writing same" in answers[0].stderr
    assert exchange.load("same").summary() and sorted(path.name for path in Path().iterdir()) == ["mine", "same"]


def test_a_finished_run_is_kept_when_something_else_takes_its_folder():
    class Squatter(exchange.Agent):
        def act(self, view):
            Path("same/taken").mkdir(parents=True, exist_ok=True)

    with pytest.raises(exchange.InputError, match="the results are in") as error:
        exchange.run(COIN, agents={"me": Squatter}, out="same")
    assert exchange.load(str(error.value).rpartition(" in ")[2]).steps == 5
