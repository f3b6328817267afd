"""The venues' own messages."""

import json
import random

import naive_books
import pandas as pd
import pytest
from feed_rows import T, assert_same_books, read, saved, updates

from exchange.errors import InputError

MS = T * 1000


@pytest.fixture
def stream(tmp_path):
    return lambda *lines, **options: read(saved(tmp_path / "capture", *lines), **options)


def snapshot(seq, ticker="A", yes=(("0.40", "10"),), no=(("0.35", "7"), ("0.55", "1")), sid=1):
    body = {"market_ticker": ticker, "yes_dollars_fp": yes, "no_dollars_fp": no}
    return {"type": "orderbook_snapshot", "sid": sid, "seq": seq, "msg": body}


def delta(seq, at, change, price="0.40", side="yes", ticker="A"):
    body = {"market_ticker": ticker, "price_dollars": price, "delta_fp": str(change), "side": side, "ts_ms": MS + at}
    return {"type": "orderbook_delta", "sid": 1, "seq": seq, "msg": body}


def kalshi_trade(name="x", **more):
    body = {"trade_id": name, "market_ticker": "A", "yes_price": 40, "count": 3, "taker_side": "no"}
    return {"type": "trade", "sid": 2, "msg": body | more}


FIRST = "snapshot, level bid 0.4 10, level ask 0.65 7, level ask 0.45 1"


def test_kalshis_deltas_become_totals_with_the_trade_first(stream):
    trade = kalshi_trade(ts_ms=MS + 9)
    feed = stream(snapshot(1), delta(2, 5, 2, "0.55", "no"), delta(3, 9, -3), trade, trade, delta(3, 9, -3))
    assert updates(feed) == [f"5: {FIRST}", "5: level ask 0.45 3", "9: trade bid 0.4 3, level bid 0.4 7"]
    assert (feed.venue, feed.counts) == ("kalshi", {"repeats dropped": 2})


def test_a_trade_stamped_with_its_second_is_not_seen_early(stream):
    feed = stream(snapshot(1), delta(2, 1, 0), delta(3, 700, -3), delta(4, 710, -1), kalshi_trade(ts=T))
    assert updates(feed)[2:] == ["700: trade bid 0.4 3, level bid 0.4 7", "710: level bid 0.4 6"]


def test_a_gap_voids_every_book_of_the_subscription_until_its_snapshot(stream):
    ok = {"type": "ok", "sid": 1, "seq": 3, "msg": {}}
    lost = [delta(6, 2, 1), delta(7, 3, 1, ticker="B"), snapshot(8, no=[]), delta(9, 4, 1)]
    feed = stream(snapshot(1), snapshot(2, "B"), ok, delta(4, 1, 1), *lost)
    assert updates(feed)[3:] == ["2: A gap", "2: B gap", "4: A snapshot, A level bid 0.4 10", "4: A level bid 0.4 11"]
    assert feed.counts == {"gaps": 2, "changes dropped while their book was unknown": 2}


def test_a_total_below_zero_shows_a_lost_message(stream):
    assert updates(stream(snapshot(1), delta(2, 1, -11)))[1:] == ["1: gap"]


def test_a_new_connection_counts_from_one_and_a_book_goes_on_in_the_next_file(tmp_path):
    saved(tmp_path / "9.jsonl", snapshot(1), delta(2, 1, 1), snapshot(1, no=[]), delta(2, 5000, 2))
    saved(tmp_path / "10.jsonl", delta(3, 6000, 1))
    feed = read(tmp_path)
    assert updates(feed)[2:] == ["5000: snapshot, level bid 0.4 10", "5000: level bid 0.4 12", "6000: level bid 0.4 13"]
    assert not feed.counts


def test_cents_and_a_recorders_wrapping(stream):
    bodies = {"yes": [[40, 10]], "no": [[35, 7], [55, 1]]}, {"price": 1, "delta": 4, "side": "yes"}
    frames = [
        {"type": f"orderbook_{kind}", "msg": {"market_ticker": "A", **body}}
        for kind, body in zip(("snapshot", "delta"), bodies, strict=True)
    ]
    lines = ({"recv_ts": T + at, "lag": float("nan"), "raw": json.dumps(frame)} for at, frame in enumerate(frames))
    feed = stream("# connected", *lines, "PONG")
    assert updates(feed) == [f"0: {FIRST}", "1000: level bid 0.01 4"]


def test_levels_of_no_in_yes_prices(stream):
    plain, unclear = snapshot(2, no=[("0.65", "7"), ("0.45", "1")]), snapshot(1, no=[("0.5", "1")])
    assert updates(stream(plain, delta(3, 1, 1, "0.45", "no"))) == [f"1: {FIRST}", "1: level ask 0.45 2"]
    with pytest.raises(InputError, match=r'line 2.*set `no_levels` to "yes"'):
        stream(unclear, plain, delta(3, 1, 1))
    assert updates(stream(unclear, plain, delta(3, 1, 1), no_levels="yes"))[1] == f"1: {FIRST}"


def test_kalshis_markets_give_text_prices_close_and_result(stream):
    ranges = [{"start": "0", "end": "0.1", "step": "0.05"}, {"start": "0.1", "end": "1", "step": "0.3"}]
    market = {"ticker": "A", "event_ticker": "E", "status": "finalized", "title": "Rain?", "price_ranges": ranges}
    market |= {"result": "scalar", "settlement_value_dollars": "0.25", "close_time": T + 1, "settlement_ts": T + 2}
    feed = stream(kalshi_trade(ts=T), kalshi_trade("y", ts=T, is_block_trade=True), {"markets": [market]})
    assert updates(feed) == ["0: trade bid 0.4 3", "1000: halt", "2000: resolve 0.25"]
    assert (feed.questions[0].text, feed.questions[0].ladder.tolist()) == ("Rain?", [0.05, 0.1, 0.4, 0.7])


def test_a_ticker_adds_nothing_to_a_book(stream):
    def ticker(at):
        return {"type": "ticker", "sid": 3, "msg": {"market_ticker": "A", "yes_bid": 40, "yes_ask": 100, "ts": T + at}}

    assert updates(stream(ticker(0), snapshot(1), ticker(1))) == ["0: quote bid 0.4, quote ask", f"1000: {FIRST}"]


def event(kind, at, token="1", **more):
    return {"event_type": kind, "market": "0xa", "asset_id": token, "timestamp": str(MS + at), **more}


def books(at, bid_size):
    def levels(price, size):
        return [{"price": price, "size": str(size)}]

    no = event("book", at, "2", bids=levels("0.5", 7), asks=levels("0.6", bid_size))
    return [event("book", at, bids=levels("0.4", bid_size), asks=levels("0.5", 7)), no]


def change(token, side, price, size):
    return {"asset_id": token, "side": side, "price": str(price), "size": str(size)}


GAMMA = {"conditionId": "0xa", "slug": "game", "question": "Who wins?", "outcomes": '["Ann", "Bo"]'}
GAMMA |= {
    "clobTokenIds": '["2", "1"]',
    "closed": True,
    "outcomePrices": '["0", "1"]',
    "closedTime": "2023-11-14 22:13:21+00",
}


def test_polymarkets_two_tokens_are_one_book_and_a_late_trade_goes_before_its_fall(stream):
    both = [change("1", "BUY", 0.4, 9), change("2", "SELL", 0.6, 9)]
    trade = event("last_trade_price", 55, "2", price="0.6", size="3", side="BUY", transaction_hash="0x1")
    cancel = event("price_change", 40, **change("1", "BUY", 0.4, 5))
    feed = stream(books(0, 10), event("price_change", 10, price_changes=both), *books(20, 6), cancel, trade, trade)
    assert updates(feed) == [
        "0: snapshot, level bid 0.4 10, level ask 0.5 7",
        "10: level bid 0.4 9",
        "20: trade bid 0.4 3, snapshot, level bid 0.4 6, level ask 0.5 7",
        "40: level bid 0.4 5",
    ]
    assert (feed.venue, feed.counts) == ("polymarket", {"repeats dropped": 1})


def test_changes_before_the_first_book_are_dropped(stream):
    early = event("price_change", 0, changes=[{"side": "BUY", "price": "0.1", "size": "1"}])
    feed = stream(early, books(1, 10), event("tick_size_change", 2, new_tick_size="0.001"))
    assert updates(feed) == ["1: snapshot, level bid 0.4 10, level ask 0.5 7", "2: tick 0.001"]


def test_a_market_says_which_token_is_yes(stream):
    feed = stream(books(0, 10), [GAMMA])
    assert updates(feed) == ["0: snapshot, level ask 0.6 10, level bid 0.5 7", "1000: resolve 0"]
    assert (feed.questions[0].name, feed.questions[0].text) == ("game", "Who wins? (Yes is Ann)")
    outcomes = pd.DataFrame({"question": ["0xa"], "result": ["Ann"]})
    assert updates(stream(books(0, 10), [GAMMA], outcomes=outcomes))[-1] == "1000: resolve 1"
    history = {"market": "1", "history": [{"t": T, "p": 0.3}]}
    assert updates(stream(history, GAMMA | {"outcomePrices": '["0", "0"]'})) == ["0: trade 0.7"]


def test_without_its_market_a_result_must_name_the_token(stream):
    assert updates(stream(books(0, 10), event("market_resolved", 5, winning_asset_id="2")))[-1] == "5: resolve 0"
    with pytest.raises(InputError, match="which of its tokens is Yes"):
        stream(books(0, 10), outcomes=pd.DataFrame({"question": ["0xa"], "result": ["yes"]}))


def test_messages_in_a_table():
    expected = ["0: snapshot, level bid 0.4 10, level ask 0.5 7"]
    assert updates(read(pd.DataFrame(books(0, 10)))) == expected
    assert updates(read(pd.DataFrame({"raw_json": map(json.dumps, books(0, 10))}))) == expected


def test_random_streams_agree_with_the_naive_reading(tmp_path):
    rng, sizes = random.Random(0), {}
    kalshi, polymarket = [snapshot(1, yes=[], no=[])], [books(0, 10)]
    for seq in range(2, 600):
        is_yes, cents, size, at = rng.random() < 0.5, rng.randrange(35, 45), rng.choice([0, 1, 5]), seq // 3
        kalshi.append(delta(seq, at, size - sizes.get((is_yes, cents), 0), f"0.{cents}", "yes" if is_yes else "no"))
        sizes[is_yes, cents] = size
        copies = [
            change("21"[is_yes], "BUY", f"0.{cents}", size),
            change("12"[is_yes], "SELL", f"0.{100 - cents}", size),
        ]
        polymarket.append(
            rng.choice(books(at, size)) if seq % 20 == 0 else event("price_change", at, price_changes=copies)
        )
    for lines in kalshi, polymarket:
        path = saved(tmp_path / "a.jsonl", *lines)
        assert_same_books(read(path), naive_books.states(path))


def betfair(at, *changes, **market):
    return {"op": "mcm", "pt": MS + at, "mc": [{"id": "1.1", "rc": [{"id": 7, **each} for each in changes], **market}]}


def defined(at, *statuses, factor=10, **more):
    runners = [{"id": 7 + n, "status": status, "adjustmentFactor": factor} for n, status in enumerate(statuses)]
    return betfair(at, marketDefinition={"status": "OPEN", "runners": runners, **more})


def test_odds_and_stakes_are_prices_and_contracts(stream):
    feed = stream(
        betfair(0, {"atb": [[2, 10]], "atl": [[2.5, 10]], "trd": [[2, 100]]}, img=True),
        betfair(1, {"atb": [[2, 7]], "trd": [[2, 106]]}),
        betfair(2, {"atl": [[2.5, 6]], "trd": [[2.5, 4]]}),  # with a bet on another runner, so counted once
        betfair(3, {"trd": [[2, 108], [2.2, 10]]}),
    )
    assert updates(feed) == [
        "0: snapshot, level ask 0.5 20, level bid 0.4 25",
        "1: trade ask 0.5 6, level ask 0.5 14",
        "2: trade bid 0.4 10, level bid 0.4 15",
        "3: trade ask 0.5 2, level ask 0.5 14, trade 0.454545 11",
    ]


def test_a_new_exchange_rate_is_no_trade(stream):
    before, after = ({"trd": [[odds, total] for odds in (2, 3, 4, 5)]} for total in (100, 100.05))
    assert len(updates(stream(betfair(0, before | {"atb": [[2, 1]]}), betfair(1, after)))) == 1


def test_the_best_few_by_rank(stream):
    feed = stream(betfair(0, {"batb": [[0, 4, 1], [1, 2, 1]]}), betfair(1, {"batb": [[0, 2, 1], [1, 0, 0]]}))
    assert updates(feed) == ["0: level ask 0.25 4, level ask 0.5 2", "1: level ask 0.25 0"]


def test_suspension_and_the_delay_in_play(stream):
    feed = stream(defined(0, "ACTIVE"), defined(1, "ACTIVE", status="SUSPENDED"), defined(2, "ACTIVE", betDelay=5))
    assert (updates(feed), feed.has_delays) == (["1: halt", "2: delay 5, resume"], True)


@pytest.mark.parametrize(
    ("winners", "factor", "rows"), [(1, 10, ["reduce 0.1 0"]), (1, 2, []), (3, 2, ["reduce 0.02 1"])]
)
def test_a_removed_runner_is_void_and_reduces_the_others(stream, winners, factor, rows):
    start = defined(0, "ACTIVE", "ACTIVE", betDelay=1)
    feed = stream(start, defined(1, "ACTIVE", "REMOVED", betDelay=1, factor=factor, numberOfWinners=winners))
    assert updates(feed)[1:] == [*(f"1: 1.1/7 {row}" for row in rows), "1: 1.1/8 resolve"]


@pytest.mark.parametrize(("places", "pays"), [(1, [1 / 3] * 3 + [0]), (3, [1, 1, 1, 0]), (2, [0])])
def test_a_dead_heat(stream, places, pays):
    feed = stream(defined(1, "WINNER", "WINNER", "WINNER", "LOSER", status="CLOSED", numberOfWinners=places))
    assert sorted(feed.table().query("kind == 'resolve'").price, reverse=True) == pays


def test_a_last_line_cut_short_is_counted(tmp_path):
    path = saved(tmp_path / "a", snapshot(1), delta(2, 1, 1))
    path.write_text(path.read_text() + '{"type": "ord')
    assert read(path).counts == {"files whose last line is cut short": 1}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([snapshot(1), '{"type": "ord', delta(2, 1, 1)], "line 2: not readable as JSON"),
        ([snapshot(1), delta(2, 1, 1, side="up")], "line 2: a message of Kalshi's.*'up'"),
        ([snapshot(1), delta(2, 1, 1, price="1.5")], "line 2: .*probability of 1.5"),
        ([snapshot(1)], "a snapshot has no time"),
        ([books(0, "many")], "line 1: a message of Polymarket's.*'many'"),
        ([betfair(0, {"atb": [[2, 1]]}), betfair(1, {"atb": [[2]]})], "line 2: a message of Betfair's"),
        ([betfair(0, {"atb": [[0.5, 1]]})], "line 1: .*probability of 2"),
    ],
)
def test_messages(stream, lines, message):
    with pytest.raises(InputError, match=message):
        stream(*lines)


@pytest.mark.parametrize("mark", ["", "_"])  # Kalshi's Python client puts an underscore before each key
def test_kalshis_histories_can_be_keyed_by_ticker(stream, mark):
    def point(second, bid, ask):
        return {f"{mark}ts": T + second, f"{mark}yes_bid": bid, f"{mark}yes_ask": ask}

    histories = {"RAIN-T4.5": [point(0, 40, 45), point(2, 41, 100)], "SNOW": [point(1, 7, 9)], "HAIL": []}
    for layout in histories, [{ticker: points} for ticker, points in histories.items()]:
        feed = stream(layout)
        assert feed.venue == "kalshi"
        prices = feed.table().dropna(subset="price").groupby("question", observed=True)["price"].agg(list)
        assert prices.to_dict() == {"RAIN-T4.5": [0.4, 0.45, 0.41], "SNOW": [0.07, 0.09]}


def test_a_folder_that_cannot_be_read_names_the_file_and_the_cause(tmp_path):
    book = {"marketId": "1.2", "isMarketDataDelayed": False, "runners": [{"selectionId": 7, "lastPriceTraded": 2.5}]}
    saved(tmp_path / "1.2", book)
    saved(tmp_path / "1.1.json", {"marketId": "1.1", "marketName": "Match Odds"})
    with pytest.raises(InputError, match=r"1\.2: it has market books from Betfair's REST API"):
        read(tmp_path)
    saved(tmp_path / "half.csv", "time,ticker,bid", "2026-01-01 10:00,A,0.4")
    with pytest.raises(InputError, match=r"(?s)half.csv: only one side of the book.*To go without it, move it"):
        read(tmp_path)
