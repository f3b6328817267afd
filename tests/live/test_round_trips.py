"""What the Python client does to need fewer messages, and that a run is the same for it."""

import json
from collections import Counter

from live_rig import PATIENCE, in_thread, on_embedded, until
from scenes import iid, kelly, office, scene

import exchange
from exchange.live import tickets
from exchange.live.mqtt.connection import Connection
from exchange.live.mqtt.launch import Embedded
from exchange.live.server import pacing

ME = {"name": "me", "kind": "noise", "remote": True}


class Reader(exchange.Agent):
    """Asks the same before and after an order that changes the answers."""

    def __init__(self):
        self.diary = []

    def act(self, view):
        for _ in range(2):
            rain = view.contract("rain")
            self.diary.append((view.bid(rain), view.position(rain), view.cash, view.orders(), view.book(rain, 1)))
            view.buy(rain, view.step, 0.49)
            view.buy(rain, 1)


def tapped(monkeypatch, lose=lambda request: False):
    """Counts clients' requests by their op."""
    sent, send = Counter(), Connection.send

    def tap(connection, topic, payload):
        request = json.loads(payload)
        sent[request.get("op")] += 1
        if not lose(request):
            send(connection, topic, payload)

    monkeypatch.setattr(Connection, "send", tap)
    return sent


def played(rig, scenario, agent):
    server = rig.serve(scenario)
    in_thread(exchange.connect, agent, tickets.FOLDER / "me.json").result(PATIENCE)
    return server.result(PATIENCE)


@on_embedded
def test_answers_that_come_with_a_turn_stand_only_until_a_command(rig, monkeypatch):
    scenario, sent = scene(iid(0.5, 0.5), office(spread=0.1), ME, steps=6), tapped(monkeypatch)
    here, there = Reader(), Reader()
    assert played(rig, scenario, there).digest == exchange.run(scenario, agents={"me": here}).digest
    assert there.diary == here.diary
    assert [sent[op] for op in ("bid", "position", "cash", "orders", "book")] == [1 + 6] * 5


@on_embedded
def test_chores_such_as_drawing_the_screen_are_done_though_every_request_is_a_command_or_a_done(rig, monkeypatch):
    chores, seen = [], []

    class Idle(exchange.Agent):
        def act(self, view):
            seen.append(len(chores))

    monkeypatch.setattr(Embedded, "revive", lambda _: chores.append(None))
    monkeypatch.setattr(pacing.Pacer, "_chores_at", property(lambda _: 0, lambda *_: None), raising=False)  # always due
    played(rig, scene(iid(0.5, 0.5), ME, steps=10), Idle())
    assert seen[-1] - seen[0] >= 8


@on_embedded
def test_a_lost_done_is_sent_again(rig, monkeypatch):
    lost = []
    tapped(monkeypatch, lambda request: request.get("op") == "done" and not lost and not lost.append(request))
    scenario = scene(iid(0.3, 0.7), office(), {**kelly(iid(0.3, 0.7)), "name": "me", "remote": True}, steps=3)
    result = played(rig, scenario, "kelly")
    assert lost and result.to_json()["sceptics"] == exchange.run(scenario).to_json()["sceptics"]
    assert not result.served["missed_turns"]


@on_embedded
def test_commands_in_a_done_take_effect_once_and_only_in_an_act_turn(rig):
    server = rig.serve(scene(iid(0.5, 0.5), office(name="me", remote=True, cash=100), steps=1))
    me, order = rig.client("me"), {"op": "buy", "contract": ["rain"], "quantity": 2, "price": 0.3}
    me.ask("hello")
    done = {"turn": me.turn(1)["turn"], "answer": [0.5, 0.5]}
    assert me.ask("done", **done, commands=[order])["refused"]["reason"] == "not_your_turn"
    assert me.result("done", **done)
    turn = until(lambda: [each for each in me.of("turn") if each["kind"] == "act"])[0]["turn"]
    assert [me.result("done", turn=turn, commands=[order | {"price": 7}, order]) for _ in range(2)] == [True, False]
    me.ask("done", turn=me.turn(2)["turn"], answer=[0.5, 0.5])
    me.ask("bye")
    assert server.result(PATIENCE).orders["price"].tolist() == [0.3]


@on_embedded
def test_a_quiet_seat_gets_no_fills_and_can_still_ask_for_the_market(rig):
    server = rig.serve(scene(iid(0.5, 0.5), office(spread=0.1), ME, steps=1))
    me = rig.client("me")
    me.ask("hello", quiet=True)
    assert "answers" not in me.turn(1)
    me.send({"op": "buy", "id": next(me.ids), "contract": ["rain"], "quantity": 2}, qos=1).wait_for_publish(PATIENCE)
    assert until(lambda: me.result("fills"))[0]["quantity"] == 2
    assert me.result("snapshot")["trade_count"] == 1
    assert {each["type"] for each in me.seen} == {"reply", "turn"}
    me.finish(1)
    me.ask("bye")
    server.result(PATIENCE)
