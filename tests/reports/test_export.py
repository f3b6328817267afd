"""Figures and tables for a paper."""

import csv
import shutil
from xml.etree import ElementTree

import pytest
from scenes import iid, kelly, office, scene

import exchange

NAME = "=50%_&"


@pytest.fixture(scope="module")
def sweep():
    scenario = scene(iid(0.2, 0.8), office(), kelly(iid(0.2, 0.8), name=NAME), kelly(iid(0.7, 0.3)), steps=10)
    return exchange.Sweep(exchange.sweep(scenario, {"market.fees.taker_rate": [0, 0.1]}, 3, jobs=1, explain=0, null=0))


def test_tables_hold_the_means_and_keep_names_as_text(sweep, tmp_path):
    tex, table = (path.read_text() for path in exchange.export(sweep, tmp_path, ["TeX", "csv"]))
    means = sweep.results.groupby(["cell", "sceptic"])["log_evidence"].mean() / 10
    rows = list(csv.DictReader(table.splitlines()))
    assert [row["sceptic"] for row in rows] == [f"'{NAME}", "kelly"] * 2
    assert [float(row["growth"]) for row in rows] == pytest.approx(means.tolist())
    assert rf"0.1 & =50\%\_\& & {means[1, NAME]:.4f} ".replace("-", "$-$") in tex
    assert f"kelly & {means[0, 'kelly']:.4f} ".replace("-", "$-$") in tex
    assert "% runs: 3" in tex and "false alarms" not in tex
    with pytest.raises(exchange.InputError, match="cannot export 'pdg'; did you mean 'p"):
        exchange.export(sweep, tmp_path, "pdg")


@pytest.mark.skipif(shutil.which("chromium") is None, reason="it needs Chromium")
def test_a_figure_is_saved_as_a_vector_picture(sweep, tmp_path, monkeypatch):
    growth = sweep.figures()["growth"]
    monkeypatch.setattr(sweep, "figures", lambda: {"growth": growth})
    pdf, svg = exchange.export(sweep, tmp_path, ["pdf", "svg"])
    assert pdf.read_bytes().startswith(b"%PDF")
    assert {"taker rate", NAME} <= set(ElementTree.parse(svg).getroot().itertext())
