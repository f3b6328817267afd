"""No seat can work out the outcomes."""

import json
import tomllib
from pathlib import Path

import pytest
from live_rig import PATIENCE, on_embedded

import exchange
from exchange.scenario.starter import write_starter

pytestmark = on_embedded
ARENA = """
steps = 40
market = { outcomes = ["dry", "rain"] }
reality = { kind = "iid", probabilities = [0.5, 0.5] }
agents = [{ name = "me", kind = "noise", remote = true }]
"""
SEARCHABLE = 2**32  # a secret seed is this small once in two billion runs
ALONE = {"seed": None, "wait": False, "timeout": 0.01}


def seed_in(folder):
    return tomllib.loads(Path(folder, "scenario.toml").read_text())["seed"]


def test_each_run_has_a_secret_seed_that_only_its_private_folder_holds(rig):
    Path("arena.toml").write_text(ARENA)
    server = rig.serve("arena.toml", seed=None, timeout=PATIENCE)
    assert seed_in("run") > SEARCHABLE
    assert Path("run").stat().st_mode & 0o077 == 0
    me = rig.client("me")
    me.ask("hello")
    for step in range(1, 41):
        me.finish(step)
    me.send({"op": "bye"})
    result = server.result(PATIENCE)
    told = json.dumps(me.seen) + Path(".tickets/me.json").read_text() + "".join(rig.said)
    assert str(seed_in("run")) not in told and f"{seed_in('run'):x}" not in told
    assert result.outcomes.equals(exchange.run("run").outcomes)
    assert not result.outcomes.equals(exchange.run("arena.toml").outcomes)
    rig.serve("arena.toml", out="next", **ALONE).result(PATIENCE)
    assert seed_in("next") != seed_in("run")


@pytest.mark.parametrize("source", ["first", "first/scenario.toml"])
def test_the_seed_written_in_a_run_folder_is_not_served_again(rig, source):
    Path("arena.toml").write_text(ARENA)
    exchange.run("arena.toml", out="first")
    rig.serve(source, **ALONE).result(PATIENCE)
    assert seed_in("run") > SEARCHABLE


@pytest.mark.parametrize(
    ("line", "options", "seed"),
    [("seed = 7", {}, 7), ("seed = 7", {"seed": 8}, 8), ("", {"set": {"seed": 9}}, 9), ("", {"spawn": True}, 1)],
)
def test_a_seed_is_kept_if_it_was_given_or_every_seat_is_spawned(rig, line, options, seed):
    Path("scenario.toml").write_text(line + ARENA)
    rig.serve("scenario.toml", **ALONE | options).result(PATIENCE)
    assert seed_in("run") == seed
    assert any("knows or guesses" in each for each in rig.said) == ("spawn" not in options)


def test_the_starter_gets_a_secret_seed_though_another_of_its_seats_is_spawned(rig):
    scenario, _ = write_starter(Path())
    seats = {"steps": 2, "agents.me.remote": True, "agents.me.kind": None, "agents.me.below": None}
    rig.serve(scenario, set=seats | {"agents.office.remote": True}, spawn=True, **ALONE).result(PATIENCE)
    assert seed_in("run") > SEARCHABLE


class Stop(BaseException):
    pass


class Stopper(exchange.Agent):
    at = 30

    def act(self, view):
        if view.step == self.at:
            raise Stop


@pytest.mark.parametrize(("source", "out"), [("run", None), ("arena.toml", "run")])
def test_a_resumed_run_keeps_its_secret_seed(rig, monkeypatch, source, out):
    Path("arena.toml").write_text(ARENA.replace("}]", f'}}, {{ name = "local", kind = "{__name__}:Stopper" }}]'))
    with pytest.raises(Stop):
        rig.serve("arena.toml", **ALONE).result(PATIENCE)
    seed = seed_in("run")
    monkeypatch.setattr(Stopper, "at", None)
    result = rig.serve(source, out=out, **ALONE).result(PATIENCE)
    assert rig.said[0].startswith("Resuming")
    assert seed_in("run") == seed > SEARCHABLE
    assert result.outcomes.equals(exchange.run("arena.toml", seed=seed).outcomes)
