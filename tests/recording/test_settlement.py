"""Fees, results, voids and reductions, against sums done by hand; and a backtest as a stored run."""

import json

import numpy as np
import pandas as pd
import pytest
from feeds_by_hand import feed, scripted, second

import exchange

BOOK = "0 level bid .4 500; 0 level ask .5 500;"


def buy(view, yes):
    view.buy(yes, 100)


def buy_no(view, yes):
    view.buy(view.contract("no"), 100)


def round_trip(view, yes):
    view.buy(yes, 100)
    view.sell(yes, 100)


@pytest.mark.parametrize(
    ("act", "end", "venue", "profit"),
    [
        (buy, "9 resolve - 1", None, 50),
        (buy, "9 resolve - 0", None, -50),
        (buy_no, "9 resolve - 0", None, 40),
        (buy, "9 resolve - .25", None, -25),
        (buy, "9 resolve", None, 0),
        (round_trip, "9 resolve", None, 0),
        (buy, "9 resolve - 1", "kalshi", 50 - 1.75),  # 0.07 * 100 * 0.5 * 0.5
        (buy_no, "9 resolve", "kalshi", -1.68),
        (buy, "9 resolve - 1", "betfair", 50 * 0.95),
        (buy, "9 resolve", "betfair", 0),
        (buy, "5 reduce - .2 0; 9 resolve - 1", "betfair", (50 * 2 * 0.8 - 50) * 0.95),  # odds of 2 become 1.6
        (buy, "5 reduce - .2 1; 9 resolve - 1", None, 50 * 0.8),
        (buy, "5 reduce - .2 0; 9 resolve - 0", None, -50),
        (buy_no, "5 reduce - .2 0; 9 resolve - 1", None, -(40 * 2.5 * 0.8 - 40)),
        (buy_no, "5 reduce - .2 0; 9 resolve", None, 0),
    ],
)
def test_a_position_is_settled_as_the_venue_would(act, end, venue, profit, tmp_path):
    result = exchange.backtest(feed(BOOK + end), scripted({0: act}), venue=venue, out=tmp_path / "run")
    facts, sheet = result.to_json()["agents"]["agent"], result.balance_sheet
    assert facts["profit"] == pytest.approx(profit) == facts["resolved"]["profit"]
    assert (
        sheet["escrow"] == 0 and sum(result.simulation.exchange.balance_sheet().values()) == 2 * 5 * 10**17 + 2 * 10**9
    )
    assert exchange.load(tmp_path / "run").replay() == len(result.events)


def test_a_question_with_no_result_stays_open_and_is_reported_apart():
    rows = pd.concat([feed(BOOK + "9 resolve - 1"), feed(BOOK + "9 level bid .48 1", "other")])
    result = exchange.backtest(rows, scripted({0: buy}))
    assert "made 50.00 after fees, on 1 resolved question" in result.summary()
    assert "-1.00 at the last prices, and -50.00 at worst" in result.summary()
    facts = result.to_json()["agents"]["agent"]
    assert (facts["most_tied_up"], facts["resolved"]["spread_capture"]) == (100, -5)
    results = pd.DataFrame({"question": ["other"], "result": ["no"]})
    assert exchange.backtest(rows, scripted({0: buy}), outcomes=results).profits["profit"].tolist() == [50, -50]


def test_a_question_can_have_a_book_for_each_outcome():
    ends = {"a": 0, "b": 0, "c": 1}
    rows = pd.concat(
        [feed(f"0 level ask .3 500; 9 resolve - {paid}").assign(outcome=name) for name, paid in ends.items()]
    )
    assert exchange.backtest(rows, scripted({0: buy})).profits["profit"].tolist() == [70]


def test_the_reruns_say_what_is_left():
    rows = feed(BOOK + "0.5 level ask .5 25; 9 resolve - 1")
    assert "With a latency of 1 s in place of 100 ms, the profit would be 12.50, which is 25% of it" in str(
        exchange.backtest(rows, scripted({0: buy}))
    )
    rows = feed(BOOK + "2 level bid .4 1000; 3 level bid .4 500; 4 trade bid .4 260; 9 resolve - 1")
    result = exchange.backtest(rows, scripted({0: lambda view, yes: (view.buy(yes, 10, 0.4), view.buy(yes, 1))}))
    assert result.reruns["queue"]["agent"]["profit"] == 6.5


def test_the_command_stores_a_run_that_loads_runs_again_and_reports(tmp_path, monkeypatch):
    from command_line import command

    monkeypatch.chdir(tmp_path)
    feed(BOOK + "1 trade bid .4 505; 9 resolve - 1", "<b>=1+1").to_csv("feed.csv", index=False)
    printed = command("backtest", "feed.csv", "--agent", "joiner", "--set", "quantity=3", "--out", "run", "--json")
    assert json.loads(printed.stdout)["agents"]["agent"]["profit"] == pytest.approx(1.8)
    (tmp_path / "feed.csv").unlink()
    stored = exchange.load("run")
    assert exchange.run("run").digest == stored.digest
    assert stored.fills[["price", "quantity", "role"]].to_numpy().tolist() == [[0.4, 3, "maker"]]
    marks = [trace for trace in stored.figures()["fills"].data if trace.name == "bought"]
    assert list(marks[0].y) == [0.4]
    assert "<b>=1+1" not in stored.report("report.html").read_text()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"latency": "100"}, "`latency`: write a length of time with its unit"),
        ({"venue": "kalsi"}, "`venue`.*kalshi"),
        ({"queue": "fifo"}, "`queue`.*cautious"),
        ({"agent": "mixture"}, "`agent`: a recording is traded by an `Agent`"),
        ({"set": {"quantty": 3}}, "did you mean 'quantity'"),
        ({"set": {"market.mechanism": "lmsr"}}, "market.mechanism: cannot be changed"),
    ],
)
def test_a_mistake_is_named(options, words):
    with pytest.raises(exchange.InputError, match=words):
        exchange.backtest(feed(BOOK[:-1]), **{"agent": "joiner", **options})


def test_an_agents_failure_has_its_question_and_the_real_time():
    with pytest.raises(exchange.AgentError, match=r"(?s)agent failed on the question 'q' at 2026-01-01 00:00:03.*Zero"):
        exchange.backtest(feed(BOOK + "3 level bid .3 1"), scripted({3: lambda *_: 1 / 0}))


def test_an_order_that_never_filled_is_no_loss():
    result = exchange.backtest(feed(BOOK + "9 level bid .3 1"), scripted({0: lambda view, yes: view.buy(yes, 99, 0.2)}))
    assert len(result.orders.query("account == 'agent'")) == 1 and result.to_json()["agents"]["agent"]["profit"] == 0


def test_a_position_that_is_closed_ties_up_nothing():
    result = exchange.backtest(feed(BOOK + "9 resolve - 1"), scripted({0: round_trip}))
    facts = result.to_json()["agents"]["agent"]
    assert (facts["profit"], facts["most_tied_up"], facts["mean_tied_up"]) == (-10, 50, 0)


def test_a_result_with_no_time_is_not_paid_while_a_question_beside_it_still_trades():
    seen = []

    class Watcher(exchange.Agent):
        across_questions = True

        def act(self, view):
            seen.append((view.question.name, list(view.questions), view.cash))
            view.buy(view.contract("yes"), 10 * (len(seen) == 1))

    parts = {
        "a": BOOK + "5 level bid .4 1",
        "b": BOOK + "8 level bid .4 1; 9 level bid .4 2",
        "c": "199 level bid .4 1",
    }
    rows = pd.concat([feed(text, name) for name, text in parts.items()])
    result = exchange.backtest(rows, Watcher, outcomes={"a": "yes", "b": "no"})
    assert seen[-3:] == [("b", ["a", "b"], 995), ("a", ["a", "b"], 995), ("c", ["c"], 1005)]
    assert "held back until the questions open beside them had ended: 1." in result.summary()


def test_a_bid_and_an_ask_that_are_swapped_are_refused():
    rows = pd.DataFrame({"time": pd.date_range("2026", periods=9), "back": 0.6, "lay": 0.5})
    with pytest.raises(exchange.InputError, match="may be swapped"):
        exchange.backtest(rows, "joiner", bid="back", ask="lay")


def test_a_name_in_another_letter_case_is_the_same_question():
    rows = pd.concat([feed(BOOK[:-1], "Big Game"), feed("9 resolve - 1", "BIG  game")])
    assert exchange.backtest(rows, scripted({0: buy})).profits[["question", "profit"]].to_numpy().tolist() == [
        ["Big Game", 50]
    ]


def test_a_side_that_stands_alone_takes_the_last_price_with_it():
    rows = feed(BOOK + "5 level ask .5 0; 5 level bid .97 9; 7 level bid .97 0; 7 level bid .4 0; 9 level ask .99 1")
    assert exchange.backtest(rows, scripted({0: buy})).profits["profit"].tolist() == [47]


def test_a_stored_run_is_recorded_with_its_own_dates(tmp_path):
    rows = feed(BOOK + "9 resolve - 1")
    exchange.backtest(rows, out=tmp_path / "run")
    assert exchange.record(exchange.load(tmp_path / "run"))["time"].tolist() == rows["time"].tolist()


@pytest.mark.parametrize(
    ("results", "other_market", "fees"),
    [
        (("8 resolve - 1", "9 resolve - 0"), "1.5", 0.05 * (80 - 50)),
        (("9 resolve - 1", "8 resolve - 0"), "1.5", 0.05 * (80 - 50)),
        (("9 resolve - 0", "9 resolve - 1"), "1.5", 0.05 * (50 - 20)),
        (("9 resolve - .5", "9 resolve - 0"), "1.5", 0),
        (("9 resolve - 1", "8 resolve"), "1.5", 0.05 * 80),
        (("9 resolve - 1", "9 resolve - 0"), "1.6", 0.05 * 80),
    ],
)
def test_betfair_takes_commission_on_the_net_winnings_of_a_market(results, other_market, fees, tmp_path):
    rows = [feed("0 level ask .2 500;" + results[0], "1.5/7"), feed(BOOK + results[1], f"{other_market}/8")]
    result = exchange.backtest(pd.concat(rows), scripted({0: buy}), venue="betfair", out=tmp_path / "run")
    assert result.balance_sheet["fees"] == pytest.approx(fees) == -result.profits["fees"].sum()
    assert exchange.load(tmp_path / "run").replay() == len(result.events)


@pytest.mark.parametrize(
    ("given", "fees"),
    [({}, [0.02 * 50, 0.08 * 50]), ({"commission": 0.05}, [0.05 * 50] * 2), ({"taker_per_contract": 0.01}, [2, 5])],
)
def test_betfair_charges_the_rate_that_each_market_states_unless_another_is_set(given, fees, tmp_path):
    def message(second, market, rate, status, **change):
        definition = {"marketBaseRate": rate, "runners": [{"id": 7, "status": status}]}
        changes = [{"id": market, "marketDefinition": definition, **change}]
        return json.dumps({"op": "mcm", "pt": 10**12 + 1000 * second, "mc": changes})

    rates, path = {"1.1": 2, "1.2": 8.0}, tmp_path / "stream.jsonl"
    lines = [message(0, *each, "ACTIVE", rc=[{"id": 7, "atb": [[2, 500]]}]) for each in rates.items()]
    path.write_text("\n".join(lines + [message(9, *each, "WINNER") for each in rates.items()]))
    (tmp_path / "buyer.py").write_text(
        "import exchange\nclass Buyer(exchange.Agent):\n    def act(self, v):\n        v.buy(v.contract('yes'), 100)\n"
    )
    overrides = {f"market.fees.{key}": value for key, value in given.items()}
    result = exchange.backtest(path, f"{tmp_path}/buyer.py:Buyer", set=overrides, out=tmp_path / "run")
    assert (-result.profits["fees"]).tolist() == pytest.approx(fees)
    assert ("its file states: 0.02 to 0.08" in result.summary()) == ("commission" not in given)
    assert exchange.load(tmp_path / "run").replay() == len(result.events)
    assert exchange.run(tmp_path / "run" / "scenario.toml").digest == result.digest


def test_an_open_position_has_one_value_in_every_table(tmp_path):
    rows = feed(BOOK + "9 level bid .48 1")
    rows.to_csv(tmp_path / "feed.csv", index=False)
    result = exchange.backtest(rows, scripted({0: buy}), out=tmp_path / "run")
    scenario = {"recording": {"path": tmp_path / "feed.csv"}, "agents": [{"name": "agent", "kind": scripted({0: buy})}]}
    tables = [exchange.sweep(scenario, seeds=1, jobs=1).agents.rename(columns={"agent": "account"})]
    for run in result, exchange.load(tmp_path / "run"):
        tables += [run.accounts, run.wealth, run.metrics.pnl(), run.metrics.agents()]
        assert run.accounts["profit"].sum() == pytest.approx(0, abs=1e-9)
        assert not run.metrics.pnl(accounts="agent")["other"].any()
    facts = result.to_json()["agents"]["agent"]
    profits = [facts["profit"], *(each.query("account == 'agent'")["profit"].iloc[-1] for each in tables)]
    assert profits == pytest.approx([100 * (0.49 - 0.5)] * 10) and facts["open"]["at_worst"] == -50


def test_the_drawdown_sees_a_dip_between_two_closes():
    dip = "5.1 level bid .4 0; 5.1 level bid .1 9; 5.2 level bid .4 9;"  # the mid goes from .45 to .3 and back
    result = exchange.backtest(feed(BOOK + dip + "9000 resolve - 1"), scripted({0: buy}))
    assert result.to_json()["agents"]["agent"]["drawdown"] == pytest.approx(20)
    assert result.metrics.agents(accounts="agent")["drawdown"].item() == pytest.approx(20)


def test_the_drawdown_is_that_of_the_wealth_at_every_moment(monkeypatch):
    monkeypatch.setattr("exchange.results.log_pieces.PIECE_EVENTS", 50)
    rng, rows = np.random.default_rng(1), []
    for name, end in ("a", "; 70 resolve - 0"), ("b", "; 95 resolve"), ("c", ""):
        times = np.sort(rng.choice(65, 50, replace=False))
        quotes = [
            f"{time} quote bid {bid / 100} {9 * (rng.random() < 0.8)}; {time} quote ask {(bid + 4) / 100} 9"
            for time, bid in zip(times, rng.integers(20, 70, 50), strict=True)
        ]
        rows.append(feed(";".join(quotes) + end, name))

    class Random(exchange.Agent):
        def act(self, view):
            view.random.choice([view.buy, view.sell])(view.random.choice(view.contracts()), 3)

    metrics = exchange.backtest(pd.concat(rows), [Random, Random], latency=0.5, venue="kalshi").metrics
    exact, sampled = metrics.agents(), metrics.agents(every=0.25)
    assert exact["drawdown"].max() > 10
    assert exact["drawdown"].tolist() == pytest.approx(sampled["drawdown"].tolist())
    assert exact["max_position"].tolist() == pytest.approx(sampled["max_position"].tolist())


class Copier(exchange.Agent):
    """Once "early" is seen to be nearly certain, it buys "late"."""

    across_questions = True

    def act(self, view):
        if (
            "early" in view.woken_for
            and (view.questions["early"].bid(view.questions["early"].contract("yes")) or 0) > 0.9
        ):
            late = view.questions["late"]
            late.buy(late.contract("yes"), 100, 0.6)


@pytest.mark.parametrize(
    ("late", "options", "profit"),
    [
        (BOOK, {}, 0),
        (BOOK + "4000 level bid .4 1;", {}, 0),  # later rows must not decide it, as they can depend on the result
        (BOOK + "3590 trade - .45 1;", {}, 50),  # a stream of changes, which is still running
        ("0 quote ask .5 500; 3590 trade - .45 1;", {}, 0),
        ("0 snapshot; 0 level ask .5 500; 3590 trade - .45 1;", {}, 0),
        ("0 quote ask .5 500; 3590 tick - .01;", {}, 0),
        ("0 quote ask .5 500; 4000 quote ask .99 500;", {}, 0),
        ("0 snapshot; 0 level ask .5 500; 4000 snapshot; 4000 level ask .99 500;", {}, 0),
        ("0 trade - .49 500; 4000 trade - .98 500;", {}, 0),
        ("3590 quote ask .5 500;", {}, 50),
        ("0 quote ask .5 500;", {"max_age": "2h"}, 50),
    ],
)
def test_a_price_that_may_be_long_gone_cannot_be_taken(late, options, profit):
    rows = pd.concat(
        [feed(BOOK + "3600 level ask .5 0; 3600 level bid .95 9", "early"), feed(late + "9000 resolve - 1", "late")]
    )
    result = exchange.backtest(rows, Copier, **options)
    assert result.to_json()["agents"]["agent"]["profit"] == profit
    assert ("max_age" in result.summary()) == (profit == 0)


def test_a_stream_that_goes_on_only_if_the_event_happens_does_not_pick_the_winning_bets():
    class Late(exchange.Agent):
        def act(self, view):
            if 600 < second(view) < 1500:
                view.buy(view.contract("yes"), 10)

    ends = {"yes": "3000 level ask .5 0; 3000 level bid .98 9; 4000 resolve - 1", "no": "4000 resolve - 0"}
    rows = pd.concat([feed(BOOK + end, name) for name, end in ends.items()])
    for max_age, traded in (60, set()), ("1h", {"yes", "no"}):
        assert {*exchange.backtest(rows, Late, every=500, max_age=max_age).fills["question"]} == traded


def test_an_order_at_the_last_row_fills_though_the_result_has_no_time():
    """Otherwise, where the rows end because the event has happened, an agent would be spared its losing bets."""
    result = exchange.backtest(feed("0 quote bid .4 500"), scripted({0: buy_no}), outcomes={"q": "yes"})
    assert result.to_json()["agents"]["agent"]["profit"] == -60


def test_a_long_queue_can_be_withdrawn_from_behind_orders_that_were_cancelled():
    """Size that joins after an agent's order in No rests in No, and the last cancel there frees the queue's memory."""
    placed = []
    plan = {
        0: lambda view, yes: placed.extend(view.buy(view.contract("no"), 1, 0.5) for _ in range(2)),
        2: lambda view, yes: [view.cancel(order) for order in placed[::-1]],
        3: lambda view, yes: view.buy(yes, 1, 0.5),
    }
    joins = "".join(f"{1 + at / 2000} level ask .5 {501 + at};" for at in range(1100))
    rows = feed(BOOK + joins + "2 level bid .4 1; 3 level ask .5 7; 4 resolve - 1")
    assert exchange.backtest(rows, scripted(plan), latency=0).to_json()["agents"]["agent"]["profit"] == 0.5


@pytest.mark.parametrize(("max_age", "every"), [(60, 59.95), (3600, 600)])
def test_a_price_that_can_still_be_taken_is_not_saved_by_the_end_of_its_rows(max_age, every):
    """The agent bets on Yes at its second turn. The rows go on only if Yes wins, and no result has a time."""

    class Late(exchange.Agent):
        turns = 0

        def act(self, view):
            self.turns += 1
            view.buy(view.contract("yes"), 100) if self.turns == 2 else None

    rows = pd.concat([feed("0 quote ask .5 500", "lost"), feed("0 quote ask .5 500; 9000 quote ask .5 1", "won")])
    result = exchange.backtest(rows, Late, outcomes={"lost": "no", "won": "yes"}, every=every, max_age=max_age)
    assert sorted(result.profits["profit"]) == [-50, 50]
