"""Whatever dies, an acknowledged order is kept, and once."""

import json
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from live_rig import PATIENCE, in_thread, on_embedded, on_mosquitto, until
from scenes import iid, kelly, office, scene, sticky

import exchange
from exchange.live.server.inbox import Inboxes
from exchange.live.server.journal import Journal

SCENARIO = """
seed = 1
steps = 40
market = { outcomes = ["dry", "rain"], horizon = 2 }
reality = { kind = "iid", probabilities = [0.4, 0.6] }
agents = [
    { name = "office", kind = "forecaster", model = { kind = "iid", probabilities = [0.5, 0.5] }, spread = 0.02 },
    { name = "me", kind = "noise", remote = true },
    { name = "crowd", kind = "noise", count = 3 },
]
"""


class Saboteur(exchange.Agent):
    """Trades at random, and has something killed between two orders of given steps."""

    def __init__(self, plans=None):
        self.plans = plans or {}

    def act(self, view):
        for number in range(3):
            if number == 1 and view.step in self.plans:
                self.plans[view.step]()
            view.buy(view.contract("rain", "dry"), 1 + number, view.random.uniform(0.2, 0.3), persist=True)


def test_killing_the_server_and_the_broker_leaves_the_digest_as_it_was(rig):
    Path("s.toml").write_text(SCENARIO)
    servers = [rig.command("s.toml", "--out", "run")]

    def kill_server():
        time.sleep(0.001)  # so that it dies while the next order is on its way
        helpers = psutil.Process(servers[-1].pid).children()
        servers[-1].kill()
        servers[-1].wait()
        until(lambda: not any(each.is_running() and each.status() != "zombie" for each in helpers))
        servers.append(rig.command("run"))

    def kill_broker():
        if rig.own_broker:
            rig.broker.kill()
            rig.broker.wait()
            rig.start_mosquitto()
        else:
            psutil.Process(servers[-1].pid).children()[0].kill()

    end = exchange.connect(Saboteur({10: lambda: in_thread(kill_server), 30: kill_broker}))
    assert len(servers) == 2
    expected = exchange.run("s.toml", agents={"me": Saboteur()})
    assert end["digest"] == expected.digest == json.loads(servers[-1].communicate(timeout=PATIENCE)[0])["digest"]
    assert exchange.load("run").replay() == len(expected.events)


def test_a_killed_real_time_server_comes_back_with_the_same_books_and_never_goes_back(rig):
    Path("s.toml").write_text(SCENARIO.replace("count = 3", "poisson = 20").replace("steps = 40", "steps = 6"))
    server = rig.command("s.toml", "--out", "run", "--step-seconds", 0.2)
    me = rig.client("me")
    me.ask("hello")
    me.turn(3)
    order = {"id": 100, "contract": ["rain", "dry"], "quantity": 7, "price": 0.001, "persist": True}
    first, bought = me.result("buy", **order), me.result("buy", id=101, contract=["dry"], quantity=3)
    with pytest.raises(exchange.InputError, match="being served by another process"):
        exchange.serve("run")
    server.kill()
    server.wait()
    heard = list(me.seen)
    with pytest.raises(exchange.InputError, match="resume it with exchange serve run"):
        exchange.load("run")
    server = rig.command("run")
    assert me.result("hello")["last_id"] == 101
    assert me.result("buy", **order) == first
    server.communicate(timeout=PATIENCE)
    assert min(each["step"] for each in me.seen[len(heard) :] if "step" in each) >= max(
        each["step"] for each in heard if "step" in each
    )
    stored = exchange.load("run")
    assert stored.orders.query("account == 'me'")["order"].tolist() == [first, bought]
    told = [(t["time"], t["price"], t["quantity"]) for each in heard for t in each.get("trades", [])]
    assert len(told) > 5
    assert told == list(stored.trades[["time", "price", "quantity"]].itertuples(index=False, name=None))[: len(told)]


DYING = """
import os, exchange
class Twice(exchange.Agent):
    def act(self, view):
        view.buy(view.contract("rain"), view.step, 0.1)
        if view.step == 3:
            os.kill(os.getpid(), 9)
"""


def test_a_client_killed_in_its_turn_repeats_no_order_when_it_returns(rig):
    Path("dying.py").write_text(DYING)
    server = rig.serve(scene(iid(0.5, 0.5), {"name": "me", "remote": True}, steps=5), timeout=PATIENCE)
    assert rig.process(sys.executable, "-m", "exchange", "connect", "dying.py:Twice").wait(PATIENCE) != 0
    Path("dying.py").write_text(DYING.replace("== 3", "== 0"))
    exchange.connect("dying.py:Twice")
    assert server.result(PATIENCE).orders["quantity"].tolist() == [1, 2, 3, 4, 5]
    assert "me was restarted at step 3" in exchange.load("run").summary()
    with pytest.raises(exchange.InputError, match="the run in run has ended"):
        exchange.serve("run")


def test_orders_are_cancelled_on_disconnect_only_for_those_who_ask(rig):
    seats = [{"name": name, "remote": True} for name in ("wary", "bold", "last")]
    server = rig.serve(scene(iid(0.5, 0.5), *seats, steps=1), timeout=PATIENCE)
    wary, bold = (rig.client(name, will=(f"exchange/in/{name}", '{"op": "bye"}')) for name in ("wary", "bold"))
    last = rig.client("last")
    for client in wary, bold, last:
        client.ask("hello")
    assert wary.result("cancel_on_disconnect")
    for client, price in (wary, 0.3), (bold, 0.2):
        client.turn(1)
        client.ask("buy", contract=["rain"], quantity=1, price=price)
        client.finish(1)
    assert last.result("bid", contract=["rain"]) == 0.3
    for client in bold, wary:
        client.mqtt.socket().shutdown(2)
    until(lambda: last.result("bid", contract=["rain"]) != 0.3)
    assert last.result("book", contract=["rain"], side=1) == [[0.2, 1]]
    last.finish(1)
    last.send({"op": "bye"})
    server.result(PATIENCE)


@on_mosquitto
def test_a_silent_seat_loses_its_orders_and_its_turns_and_the_market_goes_on(rig):
    server = rig.serve(
        scene(iid(0.5, 0.5), {"name": "me", "remote": True, "every": 0.1}, steps=1), timeout=0.5, step_seconds=1.5
    )
    me = rig.client("me")
    me.ask("cancel_on_disconnect")
    me.turn(1)
    me.result("buy", contract=["rain"], quantity=1, price=0.3)
    assert server.result(PATIENCE).orders["status"].tolist() == ["cancelled"]


@on_mosquitto
def test_a_missing_forecast_gives_no_e_value(rig):
    server = rig.serve(
        scene(sticky(0.9), office(remote=True), kelly(sticky(0.9)), {"kind": "mixture"}, steps=300), timeout=0.5
    )
    silent = rig.client("office")
    silent.ask("hello")
    assert silent.ask("done", turn=silent.turn(1)["turn"], answer=[0.5])["refused"]["reason"] == "bad_request"
    assert silent.result("done", turn=silent.turn(1)["turn"], answer=[0.5, 0.5])
    result = server.result(PATIENCE)
    assert result.to_json()["sceptics"]["kelly"]["log_evidence"] is None
    assert "the forecast did not arrive in time at step 2" in result.summary()
    assert "office missed 301 of its turns" in result.summary()  # its first turn to act, and 300 forecasts
    assert (
        "refuted"
        not in result.summary() + exchange.load("run").report("page.html").read_text().partition("<body")[2][:5000]
    )
    assert result.forecasts["probability"].isna().tolist() == [False] * 2 + [True] * 598


@on_mosquitto
def test_a_resumed_run_keeps_its_options_and_waits_for_its_seats(rig):
    Path("s.toml").write_text(SCENARIO.replace("steps = 40", "steps = 3"))
    server = rig.command("s.toml", "--out", "run", "--timeout", 0.1, "--step-seconds", 0.2)
    me = rig.client("me")
    me.ask("hello")
    me.turn(1)
    with pytest.raises(exchange.InputError, match="another server is using the tickets"):
        exchange.serve("s.toml", out="other")
    server.kill()
    server.wait()
    said = []
    resumed = in_thread(exchange.serve, "run", say=said.append)
    assert until(lambda: said)[0] == f"Resuming run at {rig.url}"
    with pytest.raises(TimeoutError):
        resumed.result(1)  # more than the timeout and the rest of the run together
    assert me.result("hello")["step_seconds"] == 0.2
    assert resumed.result(PATIENCE).steps == 3


class Stop(BaseException):
    pass


@on_embedded
@pytest.mark.parametrize("news", [[], [{"accuracy": 0.8, "at": 0.5}]])
def test_spawned_seats_share_flushes_and_a_power_cut_takes_nothing_that_was_acknowledged_or_revealed(
    rig, monkeypatch, news
):
    seats = office(remote=True, spread=0.02, every=0.5), kelly(sticky(0.8), remote=True, every=0.5)
    trader = {"name": "me", "kind": "punter", "outcome": "rain", "leverage": 0.1, "remote": True}
    scenario = scene(sticky(0.8), *seats, trader, steps=6) | {"news": news}
    on_disk, told, flush, send = [], [], Journal.flush, Inboxes.send

    def flushing(journal):
        on_disk.extend(journal._unwritten)
        flush(journal)

    def sending(inboxes, name, payload):
        message = json.loads(payload)
        send(inboxes, name, payload)
        told.append((name, message, list(on_disk)))
        if message["type"] == "turn" and (name, message["kind"], message["time"]) == ("kelly", "act", 4.5):
            raise Stop  # what has not been flushed is lost

    with monkeypatch.context() as watched:
        watched.setattr(Journal, "flush", flushing)
        watched.setattr(Inboxes, "send", sending)
        with pytest.raises(Stop):
            rig.serve(scenario, spawn=True, trust_restarts=True).result(PATIENCE)
    orders = [(message, kept) for name, message, kept in told if name == "me" and type(message.get("result")) is int]
    assert orders and all(json.loads(kept[-1].request)["id"] == message["id"] for message, kept in orders)
    turns = [(message, kept[-1].wait) for _, message, kept in told if message["type"] == "turn"]
    firsts = {(turn["step"], turn["time"] % 1 == 0.5 and bool(news)): (turn, wait) for turn, wait in reversed(turns)}
    del firsts[1, False]  # nothing has been revealed by then
    assert len(firsts) >= 3 and all(wait == turn["turn"] for turn, wait in firsts.values())
    assert turns[-1][1] < turns[-1][0]["turn"] - 1  # so turns were lost
    assert rig.serve(scenario).result(PATIENCE).to_json() == exchange.run(scenario).to_json()


class Fickle(exchange.Agent):
    price, stop_at = 0.2, 3

    def act(self, view):
        if view.step == self.stop_at:
            raise Stop
        view.buy(view.contract("rain"), 1, self.price)


@on_mosquitto
def test_a_run_that_would_come_out_differently_is_not_resumed(rig, monkeypatch):
    scenario = scene(iid(0.5, 0.5), {"name": "local", "kind": Fickle}, {"name": "me", "remote": True}, steps=4)
    server, seat = rig.serve(scenario), in_thread(exchange.connect, "noise")
    with pytest.raises(Stop):
        server.result(PATIENCE)
    with closing(sqlite3.connect("run/journal.sqlite")) as journal:
        entries = journal.execute("select * from entries").fetchall()
    monkeypatch.setattr(Fickle, "stop_at", None)
    with pytest.raises(exchange.InputError, match="holds another run"):
        rig.serve(scenario, seed=2).result(PATIENCE)
    with monkeypatch.context() as changed:
        changed.setattr(Fickle, "price", 0.25)
        with pytest.raises(exchange.InputError, match="at step 1 the run no longer follows its journal"):
            rig.serve(scenario).result(PATIENCE)
    with closing(sqlite3.connect("run/journal.sqlite")) as journal:
        assert journal.execute("select * from entries").fetchall() == entries
    assert rig.serve(scenario).result(PATIENCE).digest == seat.result(PATIENCE)["digest"]
