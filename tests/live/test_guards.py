"""Seats are kept apart, and no input stops the market."""

import json
import socket
import statistics
from contextlib import closing
from pathlib import Path
from unittest.mock import MagicMock

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from live_rig import PATIENCE, on_embedded, on_mosquitto, until
from scenes import iid, office, scene

import exchange
from exchange.live import payloads, protocol, tickets
from exchange.live.mqtt import launch, mosquitto
from exchange.live.server import inbox
from exchange.live.server.remote_seat import RemoteSeat, attempt
from exchange.live.server.standins import RemoteTrader
from exchange.scenario.scenario import Scenario

TWO = scene(
    iid(0.5, 0.5), office(spread=0.1), {"name": "ann", "remote": True}, {"name": "eve", "remote": True}, steps=1
)
ORDER = {"contract": ["rain"], "quantity": 1, "price": 0.3}


def opened(rig, **eves):
    server = rig.serve(TWO, timeout=PATIENCE)
    ann, eve = rig.client("ann"), rig.client("eve", **eves)
    ann.ask("hello")
    eve.ask("hello")
    ann.turn(1)
    return server, ann, eve


def finished(server, *clients):
    for client in clients:
        client.ask("hello")
        client.finish(1)
    for client in clients:
        client.send({"op": "bye"})
    return server.result(PATIENCE)


def test_one_seat_can_neither_act_as_another_nor_listen_to_it(rig):
    server, ann, eve = opened(rig, listen=["exchange/out/ann", "exchange/in/ann", "exchange/out/+", "#"])
    order = ann.result("buy", **ORDER)
    forged = json.dumps({"op": "buy", "id": 50, **ORDER, "quantity": 99})
    for topic in "exchange/in/ann", "exchange/out/ann", "exchange/market":
        eve.send(forged if "/in/" in topic else '{"type": "forged"}', topic, retain=topic.endswith("market"))
        eve.ask("cash")
    eve.send('{"op": "cash", "id": 777}', retain=True)
    eve.ask("cash")
    eve.close()
    for account in {"password": "guess"}, {"username": "ann"}, {"username": None, "password": None}:
        with closing(rig.client("eve", identifier="ann", **account)) as stranger:
            assert stranger.verdict == "refused"
    with closing(rig.client("eve", identifier="ann", will=("exchange/in/ann", forged))) as dying:
        if dying.verdict == "accepted":
            dying.mqtt.socket().shutdown(socket.SHUT_RDWR)
    again = rig.client("eve", identifier="ann")
    ann.result("buy", contract=["rain"], quantity=2)
    ann.finish(1)
    again.ask("hello")
    again.turn(1)
    assert again.result("cancel", order=order) is False
    assert again.ask("amend", order=order, price=0.1)["refused"]["reason"] == "unknown_order"
    assert [each["id"] for each in ann.result("orders")] == [order]
    ann.send({"op": "bye"})
    result = finished(server, again)
    assert result.orders.query("account == 'ann'")["quantity"].tolist() == [1, 2]
    assert {each["topic"] for each in eve.seen + again.seen} == {"exchange/out/eve", "exchange/market"}
    assert {each["topic"] for each in ann.seen} == {"exchange/out/ann", "exchange/market"}
    assert not ann.of("forged") and len(ann.of("fills")) == 1 and not again.of("fills")


def test_bad_requests_get_named_refusals_and_repeats_take_effect_once(rig):
    server, ann, eve = opened(rig)
    bad = {
        b"\xff\x00": "malformed",
        b"[" * 100_000: "malformed",
        b'{"op": "buy", "contract": ["rain"], "quantity": 1}': "malformed",
        b'{"op": "buy", "id": 9, "contract": ["rain"], "quantity": 1, "account": 2}': "malformed",
        b'{"op": "_seat", "id": 9}': "unknown_op",
        b'{"op": "cash", "id": 9, "v": 2}': "bad_version",
        b'{"op": "cash", "id": 9, "run": "old"}': "wrong_run",
        b" " * (payloads.MAX_REQUEST_BYTES + 1): "too_large",
    }
    for payload, reason in bad.items():
        before = len(ann.of("reply"))
        ann.send(payload)
        assert until(lambda: ann.of("reply")[before:])[0]["refused"]["reason"] == reason  # noqa: B023
    ann.send(b" " * (payloads.MAX_PACKET_BYTES + 1))  # costs it the connection
    assert eve.ask("buy", **ORDER)["refused"]["reason"] == "not_your_turn"
    assert ann.ask("buy", step=2, **ORDER)["refused"]["reason"] == "too_late"
    assert ann.ask("batch", commands=[{"op": "buy", **ORDER}] * 1001)["refused"]["reason"] == "malformed"
    assert ann.result("buy", id=20, **ORDER) == ann.result("buy", id=20, **ORDER)
    assert ann.ask("sell", id=20, **ORDER)["refused"]["reason"] == "stale_id"
    assert ann.ask("buy", id=19, **ORDER)["refused"]["reason"] == "stale_id"
    both = ann.result("batch", id=21, commands=[{"op": "buy", **ORDER, "price": 2}, {"op": "buy", **ORDER}])
    assert both[0]["refused"]["reason"] == "bad_price" and both[1]["result"] > 0
    assert len(finished(server, ann, eve).orders.query("account == 'ann'")) == 2


def test_a_flood_holds_up_neither_the_clock_nor_another_seat(rig):
    server = rig.serve({**TWO, "steps": 2}, step_seconds=0.75)
    ann, eve = rig.client("ann"), rig.client("eve")
    ann.ask("hello")
    eve.ask("hello")
    ann.turn(1)
    for number in range(3000):
        eve.send({"op": "buy", "id": 10 + number, **ORDER})
    order = ann.result("buy", **ORDER)
    orders = server.result(PATIENCE).orders
    assert orders.query("account == 'ann'")["order"].tolist() == [order]
    assert orders["order"].max() > order


@on_embedded
def test_a_flood_does_not_get_in_front_of_another_seats_replies_or_of_the_end(rig):
    server, flooder, other = opened(rig)
    flooder.finish(1)
    for _ in range(10_000):
        flooder.send('{"op": "cash"}')
    until(lambda: len(flooder.seen) > 1500)
    ahead = []  # the flood's replies that arrive while each of the other's is awaited
    for _ in range(5):
        before = len(flooder.seen)
        other.result("cash")
        ahead.append(len(flooder.seen) - before)
    assert statistics.median(ahead) < 200
    assert len(flooder.seen) < 10_000  # so the flood has not dried up
    other.finish(1)
    assert until(lambda: other.of("end"))[0]["digest"] == server.result(PATIENCE).digest


def test_a_seats_queue_is_bounded_and_seats_are_served_in_rotation(tmp_path, monkeypatch):
    sent = []
    monkeypatch.setattr(inbox.Inboxes, "send", lambda self, name, message: sent.append((name, json.loads(message))))
    monkeypatch.setattr(inbox, "Connection", lambda *_: MagicMock())
    mail = inbox.Inboxes(tickets.draw_up(tmp_path, {"ann": "", "eve": ""}, tickets.Broker("127.0.0.1", 1)))
    for number in range(5000):
        mail._deliver("exchange/in/eve", b"%d" % number)
    mail._deliver("exchange/in/ann", b"hers")
    assert len(mail.by_name["eve"].waiting) == 1000
    assert [mail.receive(0) for _ in range(3)] == [("eve", b"0"), ("ann", b"hers"), ("eve", b"1")]
    assert [(name, message["refused"]["reason"]) for name, message in sent] == [("eve", "busy")]


def test_the_feed_rebuilds_the_books_and_a_snapshot_mends_a_gap(rig):
    server, ann, eve = opened(rig)
    for price in 0.3, 0.35:
        ann.result("buy", **ORDER | {"price": price})
    ann.result("buy", contract=["dry"], quantity=4)
    ann.finish(1)
    eve.turn(1)
    feed = [each for each in eve.seen if each["topic"] == "exchange/market"]
    assert [each["seq"] for each in feed] == [1, 2] and eve.turn(1)["seq"] == 2
    books = {book["contract"]: book for each in feed for book in each["books"]}
    assert list(books.values()) == eve.result("snapshot")["books"]
    assert [level[0] for level in books[max(books)]["bids"]] == [0.45, 0.35, 0.3]
    assert [(trade["price"], trade["quantity"]) for trade in feed[1]["trades"]] == [(0.55, 4)]
    assert ann.result("fills") == ann.of("fills")[0]["fills"] and ann.result("fills", after=1) == []
    ann.send({"op": "bye"})
    finished(server, eve)


def test_the_embedded_broker_listens_on_loopback_alone_unless_asked(tmp_path, monkeypatch):
    asked = []
    monkeypatch.chdir(tmp_path)
    with closing(launch.Embedded(tickets.parse_broker("127.0.0.1:0", ""), tmp_path, {"a": ""})) as broker:
        sockets = psutil.Process(broker.child.process.pid).net_connections()
        assert [(each.laddr.ip, each.status) for each in sockets] == [("127.0.0.1", "LISTEN")]
        with pytest.raises(exchange.InputError, match=r"cannot listen on 127\.0\.0\.1:\d+: Address already in use"):
            exchange.serve(TWO, listen=f"127.0.0.1:{broker.port}")
    monkeypatch.setattr(launch, "Embedded", lambda address, *_: asked.append(address) or 1 / 0)
    with pytest.raises(ZeroDivisionError):
        exchange.serve(TWO)
    assert asked[0].host == "127.0.0.1" and not Path("served").exists()


@on_mosquitto
def test_a_broker_with_no_topic_rules_is_refused(rig):
    configuration = mosquitto.prepare(TWO, {}, rig.url, None, tickets.FOLDER)
    configuration.write_text(configuration.read_text().replace("acl_file", "#"))
    rig.start_mosquitto()
    with pytest.raises(exchange.InputError, match="lets ann use exchange/in/_nobody"):
        exchange.serve(TWO, broker=rig.url)
    (tickets.FOLDER / "_server.json").unlink()
    with pytest.raises(exchange.InputError, match="refused the account '_server'"):
        exchange.serve(TWO, broker=rig.url)


def test_a_data_latency_that_a_seat_could_get_round_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    late = scene(iid(0.5, 0.5), {"name": "me", "kind": "noise", "remote": True, "data_latency": 0.2}, steps=1)
    with pytest.raises(exchange.InputError, match=r"agents\.me\.data_latency: a bot could read .* --trust-agents"):
        exchange.serve(late, wait=False, timeout=0.1)
    with pytest.raises(exchange.InputError, match=r"agents\.me\.data_latency: in real time"):
        exchange.serve(late, spawn=True, step_seconds=0.1)
    assert not list(tmp_path.iterdir())


@given(st.text(min_size=1), st.text(min_size=1))
def test_no_name_reaches_a_topic_or_a_path(one, other):
    assert set(tickets.login(one)) <= set("abcdefghijklmnopqrstuvwxyz0123456789_-~")
    assert (tickets.login(one) == tickets.login(other)) == (one == other)
    assert not tickets.login(one).startswith("_")


ODD = st.sampled_from(
    [0, 1, -1, 2, 3, 7, 0.5, 1e-300, 1e308, -1e308, 2**63, -(2**70), "nan", "inf", "-inf", None, True]
)
VALUES = ODD | st.sampled_from([["rain"], [], ["snow"], "ioc", "office"]) | st.lists(ODD, max_size=6)
VALUES |= st.lists(st.lists(ODD | st.just(["rain"]), min_size=2, max_size=4), max_size=2)
USUAL = {"contract": ["rain"], "quantity": 1, "side": 1, "order": 1, "cash": 1, "amount": 1, "price": 0.5, "turn": 1}
USUAL |= {"bids": [0.1] * 6, "asks": [0.9] * 6, "trades": [], "commands": [], "positions": [0, 1], "probabilities": []}


@st.composite
def requests(draw):
    op = draw(st.sampled_from(sorted(protocol.OPS)))
    keys = protocol.OPS[op].__struct_fields__[:-4]
    odd = draw(st.dictionaries(st.sampled_from(keys), VALUES, max_size=2)) if keys else {}
    return {"op": op, **{key: USUAL[key] for key in keys if key in USUAL}, **odd}


@settings(max_examples=2 * settings().max_examples)
@given(st.sampled_from(["book", "auction", "lmsr"]), st.sampled_from([0, 0.1]), st.lists(requests(), max_size=12))
def test_no_request_raises_or_unbalances_the_books(mechanism, latency, sent):
    seat = {"name": "me", "remote": True, "latency": latency, "reserve": 10, "sceptic": True}
    scenario = scene(iid(0.5, 0.5), office(spread=0.1), seat, steps=2, horizon=2, mechanism=mechanism)
    loaded = Scenario(scenario, {}, {})

    def play(view):
        remote = RemoteSeat(view._seat, RemoteTrader(None, None))
        for number, fields in enumerate(sent, 1):
            payload = json.dumps({**fields, "id": number}).encode()
            try:
                request = protocol.decode(payload)
            except protocol.Unreadable as refusal:
                assert refusal.id == number
                continue
            if isinstance(request, protocol.Command):
                assert json.loads(remote.execute(request, payload))["id"] == number
            elif isinstance(request, protocol.Query) and fields["op"] not in ("hello", "snapshot"):
                protocol.encode(attempt(remote.query, request))

    loaded.participants.by_name["me"].agent.act = play
    loaded.simulation().finish()
    sheet = loaded.exchange.balance_sheet()
    assert 2 * sheet["deposited"] == sum(sheet.values())
