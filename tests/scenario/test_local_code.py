"""The code that a user's agent imports travels with it, and a sweep notices when it changes."""

import importlib
import pickle
import shutil
import sys
from pathlib import Path

import pytest
from scenes import iid, scene

import exchange

SCENE = scene(iid(0.5, 0.5), {"name": "office", "kind": "mine.py:Office"}, {"kind": "mixture"}, steps=5)
QUICK = {"jobs": 1, "explain": 0, "null": 0, "out": "sweep"}
AGENT = """
import importlib, pathlib, pickle, sys
import exchange
{top}

class Office(exchange.Forecaster):
    def forecast(self, view):
        {inside}
        return [1 - P, P]
"""
# How the agent gets its number, the file that holds it, and any other files.
WAYS = {
    "package": ("from helpers.util import P", "pass", "helpers/util.py", {"helpers/__init__.py": ""}),
    "relative": ("from helpers import P", "pass", "helpers/a/b.py", {"helpers/__init__.py": "from .a.b import P"}),
    "no __init__": ("from helpers.util import P", "pass", "helpers/util.py", {}),
    "late": ("", "from helpers import P", "util.py", {"helpers/__init__.py": "from util import P"}),
    "pickled": (
        "import helpers",
        "P = pickle.loads(pickle.dumps(helpers.Box())).P",
        "util.py",
        {"helpers/__init__.py": "import util\nclass Box: P = util.P"},
    ),
    "by name, late": ("", "P = importlib.import_module('util').P", "util.py", {}),
    "by name": ("P = importlib.import_module('util').P", "pass", "util.py", {}),
}
UNSTORED = {
    "opened": ("P = float(pathlib.Path('number').read_text()[4:])", "pass", "number", {}),
    "by a constant": ("NAME = 'number'; P = float(pathlib.Path(NAME).read_text()[4:])", "pass", "number", {}),
    "beside": ("P = float((pathlib.Path(__file__).parent / 'd' / 'number').read_text()[4:])", "pass", "d/number", {}),
    "elsewhere": ("sys.path.append('lib'); from far import P; del sys.modules['far']", "pass", "lib/far.py", {}),
}


def write(top, inside, holder, others, chance=0.3):
    for name, text in {"mine.py": AGENT.format(top=top, inside=inside), holder: f"P = {chance}", **others}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in [name for name in sys.modules if name.startswith(("helpers", "util", "far"))]:
        del sys.modules[name]


def rain(result):
    return result.forecasts["probability"][1]


@pytest.mark.parametrize("way", WAYS)
def test_a_run_folder_runs_again_without_the_project(way, tmp_path, monkeypatch):
    write(*WAYS[way])
    exchange.run(SCENE, out=tmp_path / "run")
    write(*WAYS[way], chance=0.9)
    assert rain(exchange.run(SCENE)) == 0.9
    monkeypatch.chdir(tmp_path)
    shutil.rmtree("project")
    assert rain(exchange.run("run")) == 0.3
    assert "util" not in sys.modules


@pytest.mark.parametrize("way", WAYS | UNSTORED)
def test_a_sweep_is_not_resumed_after_an_edit(way):
    write(*(WAYS | UNSTORED)[way])
    exchange.sweep(SCENE, seeds=1, **QUICK)
    assert exchange.sweep(SCENE, seeds=2, **QUICK)["error"].isna().all()
    write(*(WAYS | UNSTORED)[way], chance=0.9)
    with pytest.raises(exchange.InputError, match="holds another sweep"):
        exchange.sweep(SCENE, seeds=3, **QUICK)


def test_a_package_reaches_other_processes():
    write(*WAYS["package"])
    digests = [exchange.run(SCENE, seed=seed).digest for seed in (1, 2)]
    assert exchange.sweep(SCENE, seeds=2, **QUICK | {"jobs": 2})["digest"].tolist() == digests


def test_what_an_agent_opens_is_not_stored_and_what_it_writes_does_not_stop_a_sweep():
    write(
        "P = float(pathlib.Path('key').read_text()[4:])",
        "LOG = 'log'\n        with open(LOG, 'a') as log: log.write('.')",
        "key",
        {"log": ""},
    )
    exchange.run(SCENE, out="run")
    assert [path.name for path in Path("run/inputs").iterdir()] == ["mine.py"]
    assert [len(exchange.sweep(SCENE, seeds=seeds, **QUICK)) for seeds in (1, 2)] == [1, 2]


def test_the_helpers_of_an_agent_named_by_its_module_are_hashed(monkeypatch):
    write("from modular_util import P", "pass", "modular_util.py", {})
    Path("mine.py").rename("modular.py")
    monkeypatch.syspath_prepend(Path.cwd())
    terms = {"set": {"agents.office.kind": "modular:Office"}, **QUICK}
    exchange.sweep(SCENE, seeds=1, **terms)
    Path("modular_util.py").write_text("P = 0.9")
    with pytest.raises(exchange.InputError, match="holds another sweep"):
        exchange.sweep(SCENE, seeds=2, **terms)


def test_a_program_can_set_its_own_helper_and_pickle_what_a_run_leaves(monkeypatch):
    write(
        "import util, helpers",
        "P = util.P; self.box = helpers.Box()",
        "util.py",
        {"helpers/__init__.py": "class Box: ..."},
    )
    monkeypatch.syspath_prepend(Path.cwd())
    assert pickle.dumps(exchange.run(SCENE).agents["office"].box)
    importlib.import_module("util").P = 0.6
    assert rain(exchange.run(SCENE)) == 0.6
    Path("util.py").write_text("P = 0.8")
    assert rain(exchange.run(SCENE)) == 0.8


def test_code_in_a_folder_that_the_agent_puts_on_the_path_is_stored():
    write("sys.path.insert(0, str(pathlib.Path(__file__).parent / 'src')); from far import P", "pass", "src/far.py", {})
    exchange.run(SCENE, out="run")
    assert Path("run/inputs/src/far.py").read_text() == "P = 0.3"
