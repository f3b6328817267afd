"""Whatever is wrong with a scenario, a data file or a stored folder, the answer is an InputError that says where."""

import gzip
import json
import os
import shutil
import tomllib

import pandas as pd
import pytest
from scenes import iid, office, scene

import exchange
from exchange import InputError
from exchange.cli.options import value

AUDIT = {"forecast": "p", "outcome": "y", "in_order": True}


def sweep(out):
    return exchange.sweep("coin", {}, 2, set={"steps": 3}, jobs=1, out=out, explain=0, null=0)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    exchange.run("seattle", set={"steps": 4}, out=folder / "run")
    sweep(folder / "sweep")
    return folder


@pytest.fixture
def stored(originals, tmp_path):
    return shutil.copytree(originals, tmp_path / "copy")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.mark.parametrize(
    ("text", "message"),
    [("seed = " + "9" * 5000, "not valid TOML"), ("a." * 1100 + "a = 1", "nested more than 50")],
    ids=["digits", "depth"],
)
def test_toml_that_python_cannot_hold(text, message, tmp_path):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(InputError, match=f"s.toml: .*{message}"):
        exchange.run(tmp_path / "s.toml")


@pytest.mark.parametrize("text", ["9" * 5000, "[" * 5000], ids=["digits", "depth"])
def test_such_an_override_is_text(text):
    assert value(text) == text


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        (5, {}, "a scenario must be a path"),
        ("x" * 300, {}, "no such file"),
        ("coin", {3: 1}, "cannot set 3"),
        ("coin", {"a." * 2000 + "a": 1}, "50 parts"),
        ("coin", {"agents.crowd.name": "caf\udce9"}, "agents.crowd.name: .* not UTF-8"),
        ("coin", {"agents.crowd.kind": "x" * 300 + ".py:A"}, "agents.crowd.kind: there is no file"),
        ("seattle", {"reality.path": "a\0"}, "not a file's name"),
        (scene(iid(0.5, 0.5), {"kind": "randomised", "spread": 0.1}, steps=1), {}, "agents.randomised.spread"),
        (scene(iid(0.5, 0.5), office(), {"kind": "binned", "lookahead": 2}, steps=1, horizon=2), {}, "agents.binned"),
    ],
    ids=range(9),
)
def test_scenarios_and_overrides(source, settings, message):
    with pytest.raises(InputError, match=message):
        exchange.run(source, set=settings)


def test_a_dict_that_holds_itself():
    tables = {}
    tables["market"] = tables
    with pytest.raises(InputError, match="nested more than"):
        exchange.run(tables)


def test_a_study_whose_scenario_is_no_path():
    with pytest.raises(InputError, match="a scenario must be a path"):
        exchange.sweep({"scenario": 5, "seeds": 1})


def test_dates_long_ago():
    table = pd.DataFrame({"p": [0.4, 0.5], "y": [1, 0], "t": ["0001-01-01", "1/2/3"]})
    with pytest.raises(InputError, match="'1/2/3' is not a date"):
        exchange.audit(table, forecast="p", outcome="y", time="t")
    table["t"] = ["13 May 1650", "12 May 1650"]
    assert exchange.audit(table, forecast="p", outcome="y", time="t").forecasts.rows.tolist() == [1, 0]


def test_files_that_are_not_plain_text(tmp_path):
    (tmp_path / "f.csv.zst").write_bytes(gzip.compress(b"p,y\n0.5,1\n"))
    with pytest.raises(InputError, match="unpack it first"):
        exchange.audit(tmp_path / "f.csv.zst", **AUDIT)
    with pytest.raises(InputError, match="not an ordinary file"):
        exchange.audit(os.devnull, **AUDIT)


@pytest.mark.parametrize(
    ("old", "new"), [('"steps": 4', '"steps": 5'), ('"digest"', '"x"'), ('"summary": "', '"summary": 0, "x": "')]
)
def test_a_damaged_record(old, new, stored):
    edit(stored / "run/run.json", old, new)
    with pytest.raises(InputError, match=r"run\.json is damaged"):
        exchange.load(stored / "run")


def test_a_table_that_is_not_the_runs(stored):
    for name, change in ("trades", lambda table: table[1:]), ("events", lambda table: table.drop(columns="price")):
        change(pd.read_parquet(stored / f"run/{name}.parquet")).to_parquet(stored / f"run/{name}.parquet")
    with pytest.raises(InputError, match=r"trades\.parquet is damaged"):
        exchange.load(stored / "run").table("trades")
    with pytest.raises(InputError, match=r"events\.parquet is damaged"):
        exchange.load(stored / "run").replay()


@pytest.mark.parametrize(
    ("name", "old", "new"), [("scenario.toml", "spread = 0.02", "spread = 0.2"), ("inputs/seattle-rain.csv", "1", "2")]
)
def test_an_edited_scenario_still_replays_but_explains_nothing(name, old, new, stored):
    edit(stored / "run" / name, old, new)
    run = exchange.load(stored / "run")
    assert run.replay() == len(run.events)
    with pytest.raises(InputError, match=f"{name} is damaged, or has been changed"):
        run.attribution()


def test_an_edited_market_is_not_measured(stored):
    edit(stored / "run/scenario.toml", "horizon = 3", "horizon = 2")
    with pytest.raises(InputError, match=r"\[market\] or alpha in .* has been changed"):
        exchange.load(stored / "run").metrics.quoted()


def test_a_folder_with_no_checksums_opens(stored):
    record = json.loads((stored / "run/run.json").read_text())
    del record["checksums"]
    (stored / "run/run.json").write_text(json.dumps(record))
    run = exchange.load(stored / "run")
    assert run.replay() == len(run.events)
    assert run.settings == tomllib.loads((stored / "run/scenario.toml").read_text())


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("sweep.json", '"identity"', '"x"', "sweep.json is damaged"),
        ("study.toml", "seeds = 2", "", "study.toml: seeds"),
        ("runs.jsonl", '"seed": 2', '"x": 2', "runs.jsonl is damaged, at line 2"),
        ("runs.jsonl", '"steps": 3', '"steps": "x"', "runs.jsonl is damaged, at line 1"),
    ],
)
def test_resuming_a_damaged_sweep(name, old, new, message, stored):
    edit(stored / "sweep" / name, old, new)
    with pytest.raises(InputError, match=message):
        sweep(stored / "sweep")


def test_a_sweeps_damaged_results(stored):
    path = stored / "sweep/results.parquet"
    results, content = pd.read_parquet(path), path.read_bytes()
    path.write_bytes(content.replace(results["digest"][0][:8].encode(), b"00000000"))
    with pytest.raises(InputError, match=r"results\.parquet is missing or damaged"):
        exchange.load(stored / "sweep")
    results.drop(columns="profit").to_parquet(path)
    with pytest.raises(InputError, match="its column 'profit'"):
        exchange.load(stored / "sweep")
