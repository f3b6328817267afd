"""A run is built, started, stepped and finished, and a scenario can make any number of them."""

import pytest
from scenes import iid, kelly, office, scene

import exchange
from exchange.scenario.scenario import Scenario
from exchange.sim.turn_order import TurnOrder


def test_a_scenario_makes_equal_and_separate_runs():
    scenario = Scenario("seattle", {"steps": 30}, {})
    first, second = scenario.simulation(), scenario.simulation()
    first.finish()
    assert second.steps_done == 0
    second.finish()
    assert first.exchange.digest() == second.exchange.digest() == exchange.run("seattle", set={"steps": 30}).digest


def test_a_finished_run_takes_no_further_step():
    simulation = Scenario("coin", {"steps": 2}, {}).finished()
    digest = simulation.exchange.digest()
    with pytest.raises(RuntimeError, match="finished its 2 steps"):
        simulation.step()
    assert simulation.exchange.digest() == digest


def test_building_a_run_asks_for_no_forecast():
    class Broken(exchange.Forecaster):
        def forecast(self, view):
            raise KeyError("no forecast")

    simulation = Scenario("coin", {}, {"office": Broken}).simulation()
    with pytest.raises(exchange.AgentError, match="office failed at step 1"):
        simulation.start()


def test_each_forecasters_sceptics_bet_before_the_next_forecaster_and_the_last_after_the_traders():
    agents = [kelly(iid(0.5, 0.5)), {"kind": "noise"}, *(office(name=name) for name in "ab")]
    order = TurnOrder([*Scenario(scene(iid(0.5, 0.5), *agents, steps=1), {}, {}).participants.by_name.values()])
    ranks = order.agents | {"news": order.news, "margin": order.margin_desk, "clear": order.between_forecasters[0]}
    assert sorted(ranks, key=ranks.get) == ["news", "a", "kelly vs a", "clear", "b", "margin", "noise", "kelly vs b"]
