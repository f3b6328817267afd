"""When agents wake, what they then see, and when their orders arrive."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scenes import iid, kelly, office, scene, script

import exchange
from exchange import BUY, SELL, Agent, Population
from exchange.sim import spool


class Probe(Agent):
    """Notes what `look` returns at each wake-up."""

    def __init__(self, look=lambda view: round(view.time, 6)):
        self.look, self.seen = look, []

    def act(self, view):
        self.seen.append(self.look(view))


def watch(*others, look=None, steps=2, news=(), market=None, **terms):
    probe = Probe(look) if look else Probe()
    scenario = {**scene(script(*[1] * steps), *others, **market or {}), "news": news}
    result = exchange.run(scenario, agents={"probe": {"kind": probe, **terms}})
    assert result.agents["probe"] is probe
    return probe.seen


def at(time, action, **terms):
    """An agent that does one thing at one time."""
    return {
        "name": f"at {time}",
        "kind": Probe(lambda view: round(view.time, 6) == time and action(view)),
        "every": 0.05,
        **terms,
    }


def test_schedules():
    assert watch() == [1, 2]
    assert watch(every=0.4) == [1, 1.4, 1.8, 2.2, 2.6]
    assert watch(every=2, steps=5) == [1, 3, 5]
    assert watch(every=0, wake_on=["reveal"], steps=3) == [2, 3]
    gaps = np.diff(watch(poisson=50, steps=40))
    assert (gaps.mean(), gaps.std()) == pytest.approx((0.02, 0.02), rel=0.15)


def test_events_wake_an_agent_once_with_their_reasons():
    def look(view):
        if view.woken_by == ("schedule",):
            view.buy(view.contract("rain"), 5, 0.4)
            view.buy(view.contract("rain"), 1e6, 0.4)
        return round(view.time, 6), view.woken_by, [(fill.side, fill.price, fill.quantity) for fill in view.fills()]

    hit, bid = at(1.25, lambda v: v.sell(v.contract("rain"), 2)), at(1.75, lambda v: v.buy(v.contract("dry"), 1, 0.1))
    assert watch(hit, bid, look=look, steps=1, news=[{"accuracy": 1}], wake_on=["fill", "book", "refusal", "news"]) == [
        (1, ("schedule",), []),
        (1, ("refusal",), []),
        (1.25, ("fill", "book"), [(BUY, 0.4, 2)]),
        (1.5, ("news",), []),
        (1.75, ("book",), []),
    ]


def test_a_margin_call_wakes_an_agent():
    def look(view):
        if view.step == 1:
            view.buy(view.contract("rain", "rain"), 1200)
        return view.woken_by, view.margin_call is not None

    model = {"kind": "markov", "transitions": [[0.1, 0.9], [0.9, 0.1]], "start": ["dry"]}
    forecaster = {"kind": "wrongly_revising", "model": model, "shift": 2.2}
    market = {"horizon": 2, "margin": "leveraged", "initial_margin": 0.2}
    seen = watch(forecaster, look=look, market=market, cash=120, wake_on=["margin_call"], every=5)
    assert seen == [(("schedule",), False), (("margin_call",), True)]


def test_agents_that_wake_each_other_for_ever_are_stopped():
    sizes = itertools.count(1)

    def fidget(view):
        view.replace([(view.contract("rain"), BUY, next(sizes), 0.01)])

    with pytest.raises(exchange.InputError, match="times at one instant"):
        watch({"kind": Probe(fidget), "wake_on": ["book"]}, look=fidget, wake_on=["book"])


def test_a_slow_agent_sees_an_old_book_and_old_trades():
    def look(view):
        return round(view.time, 6), view.bid(view.contract("rain")), len(view.trades())

    bid, hit = at(1.2, lambda v: v.buy(v.contract("rain"), 1, 0.4)), at(1.3, lambda v: v.sell(v.contract("rain"), 1))
    seen = watch(bid, hit, look=look, steps=1, every=0.25, data_latency=0.3)
    assert seen == [(1.3, None, 0), (1.55, 0.4, 0), (1.8, None, 1)]


def test_slow_orders_arrive_late_in_order_and_can_be_cancelled_by_their_ids():
    def look(view):
        rain = view.contract("rain")
        if view.time == 1:
            view.cancel(view.buy(rain, 1, 0.1))
            look.id = view.amend(view.buy(rain, 1, 0.2), price=0.3)
        if view.time == 1.75:
            assert [(order.id, order.price) for order in view.orders()] == [(look.id, 0.3)]
            view.sell(rain, 1, 0.9)

    terms = {"kind": Probe(look), "every": 0.25, "latency": 0.3, "jitter": 0.05}
    run = exchange.run(scene(script(1, 1)), agents={"slow": terms})
    assert run.orders["status"].tolist() == ["cancelled", "amended", "reveal"]
    assert (
        run.orders["time"].between(1.3, 1.75, inclusive="neither").all() and run.orders["time"].is_monotonic_increasing
    )
    assert "for arriving too late" in run.summary()


def test_news_is_as_accurate_as_stated_and_reaches_only_its_hearers():
    def hear(private):
        probes = {name: Probe(lambda view: [(each.step, each.outcome) for each in view.news]) for name in "abc"}
        news = [{"at": 0, "accuracy": 0.8, "ahead": 2, "private": private, "to": ["a", "b"]}]
        run = exchange.run({**scene(iid(0.5, 0.5), steps=1000), "news": news}, agents=probes)
        truth = run.outcomes["outcome"].cat.codes.to_numpy()[1:]
        assert not any(probes["c"].seen) and [step for step, _ in probes["a"].seen[5]] == [6, 7]
        a, b = (np.array([news[-1][1] for news in probes[name].seen[:-1]]) for name in "ab")
        assert (a == truth).mean() == pytest.approx(0.8, abs=0.05)
        assert (
            truth.tolist() == exchange.run(scene(iid(0.5, 0.5), steps=1000)).outcomes["outcome"].cat.codes[1:].tolist()
        )
        return (a == b).mean()

    assert (hear(False), hear(True)) == (1, pytest.approx(0.68, abs=0.06))


def test_a_forecaster_revises_on_news_by_bayes_rule():
    sticky = {"kind": "markov", "transitions": [[0.9, 0.1], [0.1, 0.9]]}
    seen = watch(office(sticky), look=lambda v: v.prices()[1], every=0.5, news=[{"accuracy": 1, "ahead": 2}])
    assert seen == pytest.approx([0.5, 0.9, 1, 1])


def test_news_that_only_the_sceptic_hears_is_evidence_and_shared_news_is_not():
    def evidence(to):
        scenario = {**scene(script(1, 0, 1), office(), kelly(iid(0.5, 0.5))), "news": [{"accuracy": 1, "to": to}]}
        found = exchange.run(scenario).findings[0]
        return found.log_evidence, found.ideal_log_evidence

    assert evidence(["kelly"]) == pytest.approx([3 * math.log(2)] * 2, abs=1e-5)
    assert evidence(None) == pytest.approx([0, 0], abs=1e-9)


def test_the_parts_of_the_evidence_add_up():
    found = exchange.run("revision", set={"steps": 30, "agents.office.spread": 0.01}).findings[1]
    assert found.from_outcomes + found.from_revisions + found.from_costs == pytest.approx(found.log_evidence)
    assert found.from_revisions > 10 and found.from_costs < -0.5 and abs(found.from_outcomes) < 0.01
    assert exchange.run("seattle", set={"steps": 30}).findings[1].from_revisions == pytest.approx(0, abs=1e-9)


def test_quotes_with_no_measure_inside_give_no_e_value():
    class Greedy(exchange.Forecaster):
        def forecast(self, view):
            return [0.5, 0.5]

        def act(self, view):
            view.quote([0.55, 0.55], [0.6, 0.6], 10)

    run = exchange.run(scene(script(1), {"kind": Greedy}, {"kind": "arbitrageur"}))
    assert (run.findings[0].lapsed, run.findings[0].profit) == (
        "the quotes were incoherent at step 1",
        pytest.approx(1),
    )


def test_the_view_is_read_only():
    def look(view):
        for name in "cash", "step", "history":
            with pytest.raises(AttributeError):
                setattr(view, name, 0)
        assert not view.prices().flags.writeable
        assert not view.history.base[len(view.history) :].any(), "the outcomes to come are all 1"

    assert len(watch(office(), look=look, steps=3, news=[{"accuracy": 0.5, "ahead": 3}])) == 3


class Ladder(Population):
    def act(self, view):
        rain = view.market.contract("rain")
        ids = view.order(rain, BUY, [1, 2, 3, 1e9], [0.1, 0.2, 0.309, 0.4])
        assert ids.tolist() == [5, 6, 7, 0]
        assert view.cancel([1, 5, 99]).tolist() == [False, True, False]
        view.order(rain, SELL, 4, members=[3])
        assert view.positions(rain).tolist() == [0, 1, 3, -4]
        assert view.cash() == pytest.approx([50, 49.8, 49.1, 51.1])


def test_a_population_has_an_account_for_each_member():
    run = exchange.run(scene(script(1), office(spread=0.9), {"kind": Ladder, "count": 4, "cash": 50}, tick=0.01))
    accounts = run.accounts.set_index("account")
    assert accounts["profit"][[f"Ladder-{n}" for n in range(1, 5)]].tolist() == pytest.approx([0, 0.8, 2.1, -2.9])
    assert "1 order was refused for lack of collateral" in run.summary()


def test_a_failure_keeps_the_results_so_far(tmp_path):
    with pytest.raises(exchange.AgentError, match=r"me failed at step 4 \(seed 1\)") as error:
        exchange.run("coin", agents={"me": Probe(lambda view: 1 / (4 - view.step))}, out=tmp_path / "out")
    assert error.value.result.steps == 3
    assert pd.read_parquet(tmp_path / "out/evidence.parquet")["step"].tolist() == [1, 2, 3]
    assert "ZeroDivisionError" in (tmp_path / "out/run.json").read_text()
    with pytest.raises(exchange.InputError, match="a Probe passed from Python"):
        exchange.run(tmp_path / "out")


def test_a_log_on_disk_gives_the_same_digest_and_tables(tmp_path, monkeypatch):
    settings = {"steps": 20, "agents.crowd.kind": "noise_crowd", "agents.crowd.count": 500, "market.implied": True}
    settings |= {"market.horizon": 3, "market.fees.taker_rate": 0.07, "agents.office.spread": 0.2}
    in_memory = exchange.run("coin", set=settings)
    monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
    on_disk = exchange.run("coin", set=settings, out=tmp_path / "out")
    assert on_disk.digest == in_memory.digest and len(list(on_disk.pieces("events"))) > 3
    for name in "orders", "trades", "charges", "events":
        assert pd.read_parquet(tmp_path / f"out/{name}.parquet").to_csv() == getattr(in_memory, name).to_csv()


class Announcer(exchange.Forecaster):
    """Is right, but learns its news only when it acts."""

    heard = None

    def forecast(self, view):
        fresh = self.heard and self.heard.step == view.step
        return ([0.2, 0.8] if self.heard.outcome else [0.8, 0.2]) if fresh else [0.5, 0.5]

    def act(self, view):
        if view.news:
            self.heard = view.news[-1]
            view.announce()
        super().act(view)


@pytest.mark.parametrize("key", ["latency", "data_latency"])
def test_no_latency_delays_an_announcement(key):
    scenario = scene(iid(0.5, 0.5), {"kind": Announcer, key: 0.01}, kelly(iid(0.5, 0.5)), steps=200)
    run = exchange.run({**scenario, "news": [{"accuracy": 0.8}]})
    assert run.findings[0].ideal_log_evidence == pytest.approx(0, abs=1e-6) and run.findings[0].log_evidence < 0


def test_a_distant_population_cancels_by_its_own_ids_and_hears_private_news():
    class Far(Population):
        def act(self, view):
            if view.market.time == 1:
                self.ids = view.order(view.market.contract("rain"), BUY, 1, 0.3)
            else:
                view.cancel(self.ids[:600])
                self.heard = view.market.news[0].outcome

    scenario = scene(script(1), {"kind": Far, "count": 1000, "latency": 0.1, "every": 0.5})
    run = exchange.run({**scenario, "news": [{"at": 0, "accuracy": 0.8, "private": True}]})
    assert run.orders["status"].tolist() == ["cancelled"] * 600 + ["reveal"] * 400
    assert run.agents["Far"].heard.mean() == pytest.approx(0.8, abs=0.05)


def test_huge_targets_are_scaled_down_to_what_is_affordable():
    run = exchange.run(scene(script(1), office(), {"kind": "scenes:Fixed", "positions": [0, 1e9]}))
    assert run.trades["quantity"].sum() == pytest.approx(2e6, rel=1e-3)
