"""Servers, brokers and plain MQTT clients on loopback, for the tests of served markets."""

import json
import queue
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import Future
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from threading import Thread

import paho.mqtt.client as mqtt
import pytest

import exchange
from exchange.live import tickets
from exchange.live.mqtt import mosquitto

PATIENCE = 30
on_mosquitto = pytest.mark.parametrize("rig", ["mosquitto"], indirect=True)
on_embedded = pytest.mark.parametrize("rig", ["embedded"], indirect=True)
MOSQUITTO = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


def in_thread(work, *args, **keywords):
    future = Future()

    def run():
        try:
            future.set_result(work(*args, **keywords))
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Rig(ExitStack):
    """Works in the current folder, on the embedded broker or on Mosquitto."""

    def __init__(self, own_broker):
        super().__init__()
        if own_broker and MOSQUITTO is None:
            pytest.skip("Mosquitto is not installed")
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.own_broker = own_broker
        self.broker = None

    def process(self, *words, **keywords):
        process = self.enter_context(subprocess.Popen(list(map(str, words)), text=True, **keywords))
        self.callback(process.kill)
        return process

    def start_mosquitto(self):
        self.broker = self.process(MOSQUITTO, "-c", tickets.FOLDER / "mosquitto.conf", stderr=subprocess.DEVNULL)
        until(lambda: listens(self.port))

    def _address(self, scenario, overrides, cafile=None):
        if self.own_broker and self.broker is None:
            mosquitto.prepare(scenario, overrides, self.url, cafile, tickets.FOLDER)
            self.start_mosquitto()
        return "broker" if self.own_broker else "listen"

    def serve(self, scenario, **options):
        """In a thread, and by default with the seed of `exchange.run`. Returns its future once seats can join."""
        self.said = said = []
        options[self._address(scenario, options.get("set", {}), options.get("cafile"))] = self.url
        future = in_thread(exchange.serve, scenario, say=said.append, **{"out": "run", "seed": 1, **options})
        until(lambda: said or future.done())
        return future

    def command(self, scenario, *options):
        """As a process that can be killed."""
        words = ["serve", scenario, f"--{self._address(scenario, {})}", self.url, "--json", *options]
        server = self.process(sys.executable, "-m", "exchange", *words, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        while not (line := server.stderr.readline()).startswith(("Serving", "Resuming")):
            assert line.startswith("Note"), line
        return server

    def client(self, name, **keywords):
        client = Plain(json.loads(Path(tickets.FOLDER, f"{tickets.login(name)}.json").read_text()), **keywords)
        self.callback(client.close)
        return client


class Plain:
    """Speaks the protocol as docs/protocol.md gives it, with nothing of ours."""

    def __init__(self, ticket, will=None, identifier="", listen=(), **account):
        self.topics, self.ids, self.inbox, self.seen = ticket["topics"], count(1), queue.SimpleQueue(), []
        self.verdict = None
        account = ticket | account
        self.mqtt = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, identifier)
        self.mqtt.username_pw_set(account["username"], account["password"])
        self.mqtt.reconnect_delay_set(0.05, 0.05)
        if will is not None:
            self.mqtt.will_set(*will)

        def on_connect(client, _, flags, reason, properties):
            client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if reason.is_failure:
                self.verdict = "refused"
            client.subscribe([(topic, 0) for topic in (self.topics["private"], self.topics["market"], *listen)])

        def on_message(client, _, packet):
            self.seen.append({**json.loads(packet.payload), "topic": packet.topic})
            self.inbox.put(self.seen[-1])

        self.mqtt.on_connect, self.mqtt.on_message = on_connect, on_message
        self.mqtt.on_subscribe = lambda *_: setattr(self, "verdict", "accepted")
        self.mqtt.connect(ticket["broker"]["host"], ticket["broker"]["port"])
        self.mqtt.loop_start()
        until(lambda: self.verdict)

    def send(self, payload, topic=None, **keywords):
        text = json.dumps(payload) if isinstance(payload, dict) else payload
        return self.mqtt.publish(topic or self.topics["requests"], text, **keywords)

    def ask(self, op, **fields):
        request = {"op": op, "id": next(self.ids), **fields}
        while not self.inbox.empty():
            self.inbox.get()
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            self.send(request)
            again = time.monotonic() + 0.3
            while (left := again - time.monotonic()) > 0:
                try:
                    message = self.inbox.get(timeout=left)
                except queue.Empty:
                    break
                if message.get("id") == request["id"] or message["type"] == "end":
                    return message
        raise AssertionError(f"no reply to {request}")

    def result(self, op, **fields):
        return self.ask(op, **fields)["result"]

    def of(self, kind, **fields):
        return [each for each in self.seen if each["type"] == kind and fields.items() <= each.items()]

    def turn(self, step):
        return until(lambda: self.of("turn", step=step))[-1]

    def finish(self, step):
        return self.ask("done", turn=self.turn(step)["turn"])

    def close(self):
        self.mqtt.disconnect()
        self.mqtt.loop_stop()
