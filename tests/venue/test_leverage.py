"""Marks, margin calls, liquidation and default."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

import exchange
from exchange import BUY, SELL, Exchange, Rejected
from exchange.venue.margin import MarginDesk, share_loss
from exchange.venue.mechanism import Mechanism

PUNTER, MAKER, OTHER = range(3)


class Market:
    """A punter with 100 holds 780 contracts bought at 0.51 and marked at 0.50."""

    def __init__(self):
        self.ex = ex = Exchange(["dry", "rain"], tick=0.01, initial_margin=0.2)
        ex.open_account("punter", 100, margin="leveraged")
        ex.open_account("maker", 10_000)
        ex.open_account("other", 100)
        self.rain, self.desk = ex.contract("rain"), MarginDesk(Mechanism(ex), 0.1, grace=10, mark_lots=100)
        self.quote(49, 51)
        ex.market(PUNTER, self.rain, BUY, 780)

    def quote(self, bid, ask):
        self.ex.replace(MAKER, [(self.rain, BUY, bid, 1000), (self.rain, SELL, ask, 1000)])
        self.desk.review()

    def events(self):
        return [(each.event, each.units / self.ex.grid.scale) for each in self.desk.events]


def test_the_initial_margin_bounds_a_position():
    m = Market()
    assert m.ex.free_collateral(PUNTER) == pytest.approx(100 - 7.8 - 0.2 * 390) and m.ex.exposed(PUNTER)
    m.ex.market(PUNTER, m.rain, BUY, 129)
    with pytest.raises(Rejected, match="short of the collateral"):
        m.ex.market(PUNTER, m.rain, BUY, 1)


def test_one_small_order_cannot_move_a_mark():
    m = Market()
    m.ex.replace(MAKER, [])
    m.ex.limit(OTHER, m.rain, SELL, 1, 1)
    for _ in range(100):
        m.desk.review()
    assert (m.ex.mark(m.rain), m.events()) == (50, [])


def test_a_call_can_be_met_before_its_deadline():
    m = Market()
    m.quote(41, 43)
    assert m.events() == []
    m.quote(40, 42)
    assert m.events() == [("call", pytest.approx(0.2 * 327.6 - 29.8))]
    m.ex.advance(9)
    m.desk.review()
    m.ex.deposit(PUNTER, 35.72)
    m.desk.review()
    assert (m.events()[1:], m.ex.position(PUNTER, m.rain)) == ([("met", 0)], 780)


def test_an_unmet_call_is_liquidated_through_the_book():
    m = Market()
    m.quote(40, 42)
    m.ex.advance(10)
    m.desk.review()
    assert [event for event, _ in m.events()] == ["call", "liquidation"]
    assert (m.ex.positions(PUNTER), m.ex.cash(PUNTER), m.desk.deadlines) == ({}, 14.2, {})
    assert m.ex.orders()["type"].iloc[-1] == "liquidation"


@pytest.mark.parametrize(
    ("insurance", "withdrawn", "sheet"),
    [(500, 0, (202.2, 0, 0)), (100, 0, (0, 197.8, 0)), (100, 10_350, (0, 47.8, -150))],
)
def test_a_default_falls_on_insurance_then_winners_then_the_exchange(insurance, withdrawn, sheet):
    m = Market()
    m.ex.insure(insurance)
    m.ex.reveal("dry")
    m.ex.withdraw(MAKER, withdrawn)
    before = m.ex.cash(MAKER)
    m.desk.cover_defaults()
    totals = {key: units / m.ex.grid.scale for key, units in m.ex.balance_sheet().items()}
    assert (totals["insurance"], before - m.ex.cash(MAKER), totals["deficit"]) == pytest.approx(sheet)
    assert (m.events(), m.ex.cash(PUNTER), m.ex.cash(OTHER)) == ([("default", 297.8)], 0, 100)
    assert totals.pop("deposited") == pytest.approx(sum(totals.values()))


@given(st.integers(0, 10**4), st.lists(st.tuples(st.integers(1, 1000), st.integers(0, 2000)), max_size=6))
def test_losses_are_shared_in_proportion_up_to_each_cap(loss, payers):
    weights, caps = (dict(enumerate(payer[n] for payer in payers)) for n in (0, 1))
    shares = share_loss(loss, weights, caps)
    assert all(0 <= shares[each] <= caps[each] for each in shares)
    assert 0 <= min(loss, sum(caps.values())) - sum(shares.values()) < max(1, len(payers))
    for each in shares:
        if shares[each] < caps[each]:  # nobody pays at a higher rate than one who could pay more
            rate = Fraction(shares[each] + len(payers), weights[each])
            assert all(shares[other] - len(payers) <= rate * weights[other] for other in shares)


def test_the_shipped_scenario_shows_it_all_and_balances():
    run = exchange.run("leverage")
    assert set(run.margin["event"]) == {"call", "met", "liquidation", "default"}
    sheet = run.scenario.exchange.balance_sheet()
    assert sheet.pop("deposited") == sum(sheet.values())
    assert run.accounts["profit"].sum() == pytest.approx(
        100 - run.balance_sheet["insurance"] - run.balance_sheet["deficit"], abs=0.01
    )
    assert {"insurance", "shared_loss"} <= set(run.charges["kind"])
    sceptics = run.to_json()["sceptics"]
    assert sceptics["wet"]["log_evidence"] is None and sceptics["kelly"]["log_evidence"] is not None
    assert "wet has no e-value: from step 1 its leveraged account could end below zero" in run.summary()


def test_a_kelly_sceptic_keeps_its_e_value_on_a_leveraged_market():
    settings = {"market.margin": "leveraged", "agents.kelly.belief.probabilities": [1, 0], "steps": 10}
    assert exchange.run("coin", set=settings).findings[0].lapsed is None


def test_an_auctions_liquidation_is_not_a_call_met():
    events = exchange.run("leverage", set={"market.mechanism": "auction"}).margin
    assert set(events.query("event == 'met'")["account"]) == {"stubborn"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"market.margin": "leveraged", "market.stake_limit": 0.5}, "stake limit"),
        ({"market.fees.interest": 0.2}, "each step"),
    ],
)
def test_settings_that_cannot_work_are_named(settings, message):
    with pytest.raises(exchange.InputError, match=message):
        exchange.run("coin", set=settings)


def test_defaults_at_one_time_are_shared_as_one_sum():
    ex = Exchange(["dry", "rain"], tick=0.01, margin="leveraged")
    rain = ex.contract("rain")
    winners = [ex.open_account(f"winner {n}", 10_000, margin="full") for n in range(3)]
    losers = [ex.open_account(f"loser {n}", 100) for n in range(4)]
    ex.insure(200)
    ex.set_mark(rain, 50)
    for winner, lots in zip(winners, (400, 800, 1200), strict=True):
        ex.limit(winner, rain, SELL, 50, lots)
    for loser in losers:
        ex.market(loser, rain, BUY, 600)
    ex.reveal("dry")
    MarginDesk(ex, maintenance=0.1, grace=1, mark_lots=1).cover_defaults()
    # Four debts of 200, of which insurance pays one. The other 600 are half of the winners' 200, 400 and 600.
    assert [ex.cash(each) for each in winners + losers] == [10_100, 10_200, 10_300, 0, 0, 0, 0]
    assert (ex.charges()["amount"] > 0).sum() < len(winners) + len(losers)
