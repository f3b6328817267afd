"""A forecaster is not convicted for what a restart made it forget."""

import pytest
from live_rig import PATIENCE, on_embedded
from scenes import iid, kelly, office, scene

import exchange

pytestmark = on_embedded
RAINY = scene(iid(0, 1), office(remote=True), kelly(iid(0, 1)), steps=12)


class Mortal(exchange.Forecaster):
    """Gives rain a probability, and fails when asked for the forecast of a given step."""

    def __init__(self, rain, fails_at=None):
        self.rain, self.fails_at = rain, fails_at

    def forecast(self, view):
        if view.step == self.fails_at:
            raise RuntimeError
        return [1 - self.rain, self.rain]


def restarted(rig, before, after, step, **options):
    server = rig.serve(RAINY, timeout=PATIENCE, **options)
    with pytest.raises(exchange.AgentError):
        exchange.connect(Mortal(before, step))
    exchange.connect(Mortal(after))
    return server.result(PATIENCE)


@pytest.mark.parametrize("forgetful", [0.25, 0])
def test_a_restart_ends_the_test(rig, forgetful):
    result = restarted(rig, 1, forgetful, 4)
    assert "office could not be tested to the end" in exchange.load("run").summary()
    assert "the forecaster was restarted at step 4" in result.summary()
    found = result.sceptics.loc["kelly"]
    assert found[["log_evidence", "ideal_log_evidence", "rejected_at", "ideal_rejected_at"]].isna().all()
    assert found["profit"] > 0
    assert any("--trust-restarts" in each for each in rig.said)


def test_a_rejection_before_the_restart_stands(rig):
    result = restarted(rig, 0.25, 0.25, 8)
    assert result.to_json()["sceptics"]["kelly"]["rejected_at"] == 3  # 4 ** 2 < 20 < 4 ** 3
    assert result.to_json()["sceptics"]["kelly"]["log_evidence"] is None


def test_a_trusted_restart_changes_nothing(rig):
    result = restarted(rig, 0.25, 0.25, 2, trust_restarts=True)
    assert result.to_json() == exchange.run(RAINY, agents={"office": Mortal(0.25)}).to_json()
