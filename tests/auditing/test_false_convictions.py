"""Files that could convict a forecaster who is right, if they were read carelessly."""

import math

import pytest

import exchange

EVENTS = {"event": "e", "resolved": "r", "belief": "b"}


def audit(tmp_path, rows, **options):
    (tmp_path / "f.csv").write_text(rows.replace("|", "\n"))
    return exchange.audit(tmp_path / "f.csv", **{"forecast": "p", "outcome": "y", "time": "t", **options})


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("t,e,r,p,b,y|2020-01-02T09:00-08:00,a,2020-01-02,.5,.9,1", EVENTS, "line 2.*needs a time of day and a zone"),
        ("t,p,y|2020-01-01,.5,1|2020-01-01 09:00,.5,1", {}, "line 2.*their order is unknown"),
        ("t,p,y|1,.5,0.2|2,.5,0", {}, "line 2.*for amounts, set `threshold`"),
        ("t,p,y|1,+150,1|2,+200,0", {"scale": "odds"}, "American odds"),
        ("t,p,y|1,.5,1", {"belief": "Y"}, "void the test"),
        ("t,p,y|1,50,1", {"scale": "cents", "spread": 1}, "a probability below 1"),
    ],
)
def test_refusals(tmp_path, rows, options, message):
    with pytest.raises(exchange.InputError, match=message):
        audit(tmp_path, rows, **options)


def test_a_resolution_at_midnight_utc_is_not_taken_for_a_whole_day(tmp_path):
    rows = "t,e,r,p,b,y|2020-01-02T09:00-08:00,a,R,.5,.5,1|2020-01-02T20:00-08:00,a,R,.5,.99,1"
    assert audit(tmp_path, rows.replace("R", "2020-01-02T16:00-08:00"), **EVENTS).log_evidence == pytest.approx(0)


def test_a_tiny_forecast_gives_finite_evidence(tmp_path):
    assert math.log(20) < audit(tmp_path, "t,p,y|1,1e-320,1|2,.5,1").log_evidence < math.inf
