"""Nobody is taken for dead because an agent thinks for a long time."""

import time
from contextlib import suppress
from pathlib import Path

import paho.mqtt.client as mqtt
from live_rig import PATIENCE, on_embedded, on_mosquitto
from scenes import iid, office, scene

import exchange
from exchange.live import tickets
from exchange.live.client import connect as client
from exchange.live.client.agent_loader import AgentLoader
from exchange.live.client.session import Session
from exchange.live.mqtt import connection, mosquitto
from exchange.live.server import inbox

KEEPALIVE_SECONDS = 2


class Thinker(exchange.Agent):
    def __init__(self, think=lambda: None):
        self.think = think

    def act(self, view):
        if view.step == 1:
            view.buy(view.contract("rain"), 5, 0.1)
            self.think()
            view.buy(view.contract("rain"), 1 + len(view.orders()), 0.2)


def until_a_silent_client_is_dropped():
    ticket = tickets.read(tickets.FOLDER / "spare.json")
    silent = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    silent.username_pw_set(ticket.username, ticket.password)
    silent.connect(ticket.broker.host, ticket.broker.port, KEEPALIVE_SECONDS)
    with silent.socket() as channel, suppress(ConnectionError):
        channel.settimeout(PATIENCE)
        while channel.recv(100):
            pass


@on_mosquitto
def test_a_turn_that_outlasts_the_keepalive_cancels_no_order(rig, monkeypatch):
    monkeypatch.setattr(connection, "KEEPALIVE_SECONDS", KEEPALIVE_SECONDS)
    me = {"name": "me", "kind": Thinker, "remote": True}
    scenario = scene(iid(0.5, 0.5), office(spread=0.1), me, steps=2)
    with_spare = scene(iid(0.5, 0.5), me, {"name": "spare", "remote": True}, steps=2)
    mosquitto.prepare(with_spare, {}, rig.url, None, tickets.FOLDER)
    rig.start_mosquitto()
    server = rig.serve(scenario, timeout=300)
    end = exchange.connect(Thinker(until_a_silent_client_is_dropped), cancel_on_disconnect=True)
    assert end["digest"] == server.result(PATIENCE).digest == exchange.run(scenario).digest


@on_embedded
def test_a_client_outwaits_a_long_turn_in_the_servers_process(rig, monkeypatch):
    monkeypatch.setattr(inbox, "NOTICE_SECONDS", 0.1, raising=False)
    slow = {"name": "slow", "kind": Thinker(lambda: time.sleep(3))}
    server = rig.serve(scene(iid(0.5, 0.5), slow, {"name": "me", "remote": True}, steps=2))
    session = Session(tickets.read(tickets.FOLDER / "me.json"), patience_seconds=2)
    assert client.join(AgentLoader(Thinker, Path(), {}), session)["digest"] == server.result(PATIENCE).digest
