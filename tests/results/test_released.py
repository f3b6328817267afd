"""What release 0.1.0 stored. The fixtures are its own output, unchanged."""

import shutil
import tomllib
from pathlib import Path

import pytest

import exchange
from exchange.results.tables import TABLES

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize("name", ["auction", "polymarket", "kalshi", "leverage", "leftovers"])
def test_a_run_folder_opens_replays_and_reports(name, tmp_path):
    run = exchange.load(RELEASED / name)
    assert all(len(run.table(table).columns) for table in TABLES)
    assert run.replay() == len(run.events)
    assert "Market quality" in run.report(tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["auction", "polymarket", "mixture"])
def test_a_stored_scenario_keeps_its_rules_and_so_its_digest(name, tmp_path):
    digest = exchange.load(RELEASED / name).digest
    assert exchange.run(RELEASED / name, out=tmp_path / "again").digest == digest
    assert exchange.run(tmp_path / "again").digest == digest
    assert tomllib.loads((tmp_path / "again/scenario.toml").read_text())["format"] == 2


def test_the_stored_runs_do_differ_from_the_new_defaults():
    auction, polymarket = (exchange.load(RELEASED / name) for name in ("auction", "polymarket"))
    assert exchange.run(auction.folder, set={"market.auction_priority": "pro_rata"}).digest != auction.digest
    assert polymarket.charges.empty and len(polymarket.trades)
    assert exchange.load(RELEASED / "leftovers").events.query("kind == 'leftover'")["quantity"].sum() == 20


def test_a_stored_key_that_did_nothing_is_dropped_and_the_trades_stay():
    columns = ["time", "prefix", "price", "quantity", "taker", "taker_fee"]
    stored, again = exchange.load(RELEASED / "kalshi"), exchange.run(RELEASED / "kalshi")
    assert stored.settings["market"]["auctions"] == 7
    assert again.trades[columns].to_numpy().tolist() == stored.trades[columns].to_numpy().tolist()


def test_a_sweep_opens_and_its_study_runs_again(tmp_path):
    stored = exchange.load(RELEASED / "sweep")
    assert len(stored.cells) == 2 and stored.report(tmp_path / "report.html").exists()
    assert exchange.sweep(RELEASED / "sweep", jobs=1)["digest"].tolist() == stored.results["digest"].tolist()


def test_new_runs_are_not_pooled_with_an_old_sweeps(tmp_path):
    folder = shutil.copytree(RELEASED / "sweep", tmp_path / "sweep")
    with pytest.raises(exchange.InputError, match="version of prefix-exchange changed"):
        exchange.sweep(folder, seeds=3, jobs=1, out=folder)


def test_a_stored_scenario_takes_another_venue_in_full():
    moved = exchange.run(RELEASED / "polymarket", set={"market.venue": "kalshi"})
    assert moved.digest == exchange.run(RELEASED / "kalshi", set={"market.fees.round_to": 0.01}).digest
