"""Several markets on one Mosquitto."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from live_rig import PATIENCE, in_thread, on_mosquitto

import exchange
from exchange.live import tickets
from exchange.live.mqtt import mosquitto

ARENA = """
steps = 5
market = { outcomes = ["dry", "rain"] }
reality = { kind = "iid", probabilities = [0.5, 0.5] }
agents = [{ name = "me", kind = "noise", remote = true }]
"""
ONE, TWO = Path("one"), tickets.FOLDER


@pytest.fixture
def prepare(rig):
    Path("arena.toml").write_text(ARENA)
    return lambda folder, topic, *also: mosquitto.prepare("arena.toml", {}, f"{rig.url}/{topic}", None, folder, *also)


def both_run(rig):
    rig.start_mosquitto()
    url, servers = rig.url, {}
    for seed, (folder, topic) in enumerate([(ONE, "lab/one"), (TWO, "lab/two")]):
        rig.url = f"{url}/{topic}"
        servers[seed] = folder, rig.serve("arena.toml", tickets=folder, out=f"run{seed}", seed=seed)
    for _, server in servers.values():
        assert not server.done(), server.exception()
    seats = [in_thread(exchange.connect, "noise", folder / "me.json") for folder, _ in servers.values()]
    for seed, (_, server) in servers.items():
        assert seats[seed].result(PATIENCE)["digest"] == server.result(PATIENCE).digest
        assert server.result().digest == exchange.run("arena.toml", seed=seed).digest


@on_mosquitto
def test_two_folders_passwords_and_rules_can_be_joined(rig, prepare):
    prepare(ONE, "")  # as if it had served on the usual topic before
    prepare(ONE, "lab/one")
    prepare(TWO, "lab/two")
    for name in "mosquitto.passwd", "mosquitto.acl":
        (TWO / name).write_text((TWO / name).read_text() + (ONE / name).read_text())
    both_run(rig)


@on_mosquitto
def test_tickets_joins_them_and_keeps_the_first_releases_accounts(rig, prepare):
    prepare(ONE, "lab/one")
    for path in ONE.glob("*.json"):  # version 0.1.0 named each user after its file, whatever the topic
        path.write_text(json.dumps(json.loads(path.read_text()) | {"username": path.stem}))
    handed_out = tickets.read(ONE / "me.json")
    prepare(ONE, "lab/one")
    words = ["tickets", "arena.toml", "--broker", f"{rig.url}/lab/two", "--also", ONE]
    subprocess.run([sys.executable, "-m", "exchange", *words], check=True, capture_output=True)
    both_run(rig)
    assert tickets.read(ONE / "me.json") == handed_out


@on_mosquitto
def test_markets_on_one_topic_are_refused(prepare):
    prepare(ONE, "lab")
    with pytest.raises(exchange.InputError, match="both have the topic lab; write the tickets of one with a new topic"):
        prepare(TWO, "lab", [ONE])
    assert not TWO.exists()
