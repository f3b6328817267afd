"""A served run is the run that one process would have made."""

import inspect
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from live_rig import PATIENCE, in_thread, on_embedded, on_mosquitto
from scenes import iid, kelly, office, scene, sticky

import exchange
from exchange import BUY, SELL
from exchange.live import protocol, tickets
from exchange.live.client.view import RemoteView

ROOT = Path(__file__).parents[2]


class Tourist(exchange.Agent):
    """Uses all of the view, and writes down what it gets."""

    def __init__(self):
        self.diary = []

    def act(self, view):
        rain, dry, deep = view.contract("rain"), view.contract("dry"), view.contract("rain", "dry")
        order = view.buy(rain, 1 + 9 * view.random.random(), view.rng.uniform(0.1, 0.2), persist=True)
        self.diary += [
            *(view.amend(order, price=0.21), view.cancel(None), view.cancel(view.sell(deep, 3, 0.9, "post_only"))),
            *(
                view.buy(rain, 2, float("nan")),
                view.last_refusal.args,
                view.buy(rain, 1e9, 0.5),
                view.last_refusal.args,
            ),
            *(view.spend(dry, 2), view.sell(rain, quantity=2), view.market_bundle(BUY, 1), view.buy_bundle(4)),
            *(view.split(rain, 2), view.merge(rain, 1), view.sell_bundle(1), view.deposit(3), view.withdraw(1)),
            view.basket([(rain, BUY, 1, None), (dry, SELL, 1, 0.01)], [(None, 1)]),
            *(view.orders(), view.replace([(dry, BUY, 1, 0.05)]), view.quote([0.01] * 6, [float("nan")] * 6, 1)),
            *(view.name, view.step, view.time, view.woken_by, view.outcomes, view.horizon, view.tick, view.lot),
            *(view.path, view.last_outcome, view.history.tolist(), view.news, view.contracts(2), view.prefix(deep)),
            *(view.bid(rain), view.ask(deep), view.book(rain, SELL), view.trades(3), view.trades(contract=dry)),
            *(view.taker_fee(0.3), view.prices().tolist(), view.forecast(deep), view.fills(), view.layout.size),
            *(view.cash, view.free_collateral, view.reserve, view.margin_call, view.position(dry), view.positions()),
        ]
        with pytest.raises(exchange.Rejected, match="not listed"):
            view.bid(10**6)
        with pytest.raises(ValueError, match="6 prices"):
            view.quote([0.1], [0.2])


def served(rig, scenario, agents, **options):
    """Each seat is played by a thread."""
    server = rig.serve(scenario, **options)
    seats = [in_thread(exchange.connect, v, tickets.FOLDER / f"{tickets.login(k)}.json") for k, v in agents.items()]
    ends = [seat.result(PATIENCE) for seat in seats]
    result = server.result(PATIENCE)
    assert {end["digest"] for end in ends} == {result.digest}
    return result


def test_the_shipped_scenario_gives_one_digest_and_an_ordinary_folder(rig):
    Path("short.toml").write_text((ROOT / "scenarios/remote.toml").read_text().replace("steps = 100", "steps = 15"))
    printed, said = rig.command("short.toml", "--spawn", "--out", "run").communicate(timeout=PATIENCE)
    assert json.loads(printed) == exchange.run("short.toml").to_json()
    stored = exchange.load("run")
    assert stored.replay() > 100
    with pytest.raises(exchange.InputError, match="other processes"):
        stored.attribution()
    written = said.encode() + b"".join(path.read_bytes() for path in Path("run").iterdir())
    for path in tickets.FOLDER.glob("*.json"):
        assert tickets.read(path).password.encode() not in written
        assert path.stat().st_mode & 0o077 == 0


@on_mosquitto
def test_every_part_of_the_view_answers_as_it_does_in_process(rig):
    seat = {"name": "A/b + #c", "kind": Tourist, "remote": True, "reserve": 100, "sceptic": True, "every": 0.5}
    scenario = scene(sticky(0.7), office(spread=0.02), seat, steps=3, horizon=2, fees={"taker_rate": 0.07})
    scenario["news"] = [{"accuracy": 0.8, "at": 0.25}]
    there, here = Tourist(), exchange.run(scenario)
    assert served(rig, scenario, {seat["name"]: there}).to_json() == here.to_json()
    assert repr(there.diary) == repr(here.agents[seat["name"]].diary)


def test_the_remote_view_lacks_nothing_and_every_request_is_documented():
    names = {name for name in dir(exchange.View) if not name.startswith("_")}
    assigned = set(re.findall(r"self\.(\w+)", inspect.getsource(RemoteView)))
    assert names - set(protocol.OPS) - set(dir(RemoteView)) - assigned == set()
    page = (ROOT / "docs/protocol.md").read_text()
    assert [op for op in protocol.OPS if f"`{op}`" not in page] == []


@on_mosquitto
@pytest.mark.parametrize(
    ("market", "seats"),
    [
        ({"mechanism": "lmsr"}, [office(), kelly(sticky(0.8))]),
        ({"horizon": 2}, [office(latency=0.1, jitter=0.05), kelly(sticky(0.8), lookahead=2, data_latency=0.2)]),
        ({}, [{"name": "office", "kind": "randomised"}, {"name": "s", "kind": "mixture"}]),
        ({}, [{"name": "office", "kind": "glosten_milgrom", "model": iid(0.5, 0.5)}, {"name": "n", "kind": "noise"}]),
    ],
)
def test_library_agents_play_the_same_from_another_process(rig, market, seats):
    scenario = scene(sticky(0.8), *({**seat, "remote": True} for seat in seats), steps=8, **market)
    scenario["news"] = [{"accuracy": 0.7}]
    here = exchange.run(scenario)
    assert len(here.trades) > 0
    there = served(rig, scenario, {seat["name"]: seat["kind"] for seat in seats}, trust_agents=True)
    assert there.to_json() == here.to_json()


class Borrower(exchange.Agent):
    def act(self, view):
        if view.step == 1 and view.time == 1:
            view.buy(view.contract("rain", "rain"), 1000)


@on_mosquitto
def test_a_remote_agent_meets_a_margin_call_from_its_reserve(rig):
    seat = {"name": "me", "kind": Borrower, "remote": True, "cash": 100, "reserve": 1000, "margin": "leveraged"}
    scenario = scene(iid(1, 0), office(spread=0.02), seat, steps=2, horizon=2)
    scenario["news"] = [{"accuracy": 0.9, "at": 0.2}]
    here = exchange.run(scenario)
    assert "met" in set(here.margin["event"])
    assert served(rig, scenario, {"me": Borrower}).digest == here.digest


@pytest.mark.parametrize("clock", [{}, {"step_seconds": 0.1}])
def test_the_example_bot_trades_and_imports_nothing_of_ours(rig, clock):
    bot = ROOT / "examples/bot.py"
    assert not re.search(r"(import|from) exchange", bot.read_text())
    crowd = {"kind": "noise", "count": 10, "poisson": 3}
    server = rig.serve(scene(iid(0.5, 0.5), {"name": "bot", "remote": True}, crowd, steps=8), **clock)
    printed = subprocess.run([sys.executable, bot, ".tickets/bot.json"], capture_output=True, text=True, check=True)
    result = server.result(PATIENCE)
    fills = (result.trades[["maker", "taker"]] == "bot").sum().sum()
    assert len(re.findall("bought|sold", printed.stdout)) == fills > 0
    assert result.digest in printed.stdout
    assert exchange.load("run").replay() > 0


@on_mosquitto
def test_python_agents_of_each_role_trade_in_real_time(rig):
    seats = [office(iid(0.8, 0.2), remote=True), kelly(iid(0.2, 0.8), remote=True, every=0.1)]
    scenario = scene(iid(0.2, 0.8), *seats, steps=6)
    result = served(rig, scenario, {"office": "forecaster", "kelly": "kelly"}, step_seconds=0.15)
    assert set(result.trades["taker"]) == {"kelly"}
    assert result.to_json()["sceptics"]["kelly"]["ideal_log_evidence"] is None
    assert result.outcomes.equals(exchange.run(scenario).outcomes)


@on_mosquitto
def test_in_real_time_a_sceptic_still_gets_a_remote_forecasters_quotes(rig):
    scenario = scene(iid(0.2, 0.8), office(iid(0.8, 0.2), remote=True), kelly(iid(0.2, 0.8)), steps=5)
    result = served(rig, scenario, {"office": "forecaster"}, step_seconds=0.02)
    assert result.to_json()["sceptics"] == exchange.run(scenario).to_json()["sceptics"]


@on_mosquitto
def test_tls_is_verified(rig):
    tickets.FOLDER.mkdir()
    words = shlex.split("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -days 1")
    files = ["-keyout", ".tickets/mosquitto.key", "-out", ".tickets/mosquitto.crt"]
    subprocess.run([*words, *files, "-addext", "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True)
    rig.url = rig.url.replace("mqtt", "mqtts")
    scenario = scene(iid(0.5, 0.5), office(remote=True), steps=2)
    result = served(rig, scenario, {"office": "forecaster"}, cafile=Path(".tickets/mosquitto.crt"))
    assert result.digest == exchange.run(scenario).digest
    command = [sys.executable, "-m", "exchange", "serve", "remote", "--broker", rig.url]
    assert "certificate verify failed" in subprocess.run(command, capture_output=True, text=True).stderr


@on_embedded
def test_a_spawned_agents_exception_stops_the_run_with_its_traceback(rig):
    code = "import exchange\nclass Bad(exchange.Agent):\n    def act(self, view):\n        1 / (3 - view.step)\n"
    Path("bad.py").write_text(code)
    server = rig.serve(scene(iid(0.5, 0.5), {"name": "me", "kind": "bad.py:Bad", "remote": True}, steps=9), spawn=True)
    with pytest.raises(exchange.AgentError, match=r"(?s)me failed at step 3.*bad.py.*line 4.*ZeroDivisionError"):
        server.result(PATIENCE)
    assert exchange.load("run").steps == 2
