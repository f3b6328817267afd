"""The feed table, its repairs, its results, and the files that it comes in."""

import bz2
import gzip
import io
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from feed_rows import T, read, rows, saved, updates

from exchange.data import batches
from exchange.errors import InputError
from exchange.feeds import ordering, spool

HEADER = "time,question,kind,side,price,quantity"
BOOK = ["0,a,snapshot,,,", "0,a,level,bid,0.4,10", "0,a,level,ask,0.5,7", "1,a,trade,bid,0.4,2.5", "2,a,resolve,,1,"]
READ = ["0: snapshot, level bid 0.4 10, level ask 0.5 7", "1000: trade bid 0.4 2.5", "2000: resolve 1"]


def text(*lines, header=HEADER):
    return "\n".join([header, *(f"{T + int(line.split(',')[0])},{line.partition(',')[2]}" for line in lines)]) + "\n"


def frame(*lines, header=HEADER):
    return pd.read_csv(io.StringIO(text(*lines, header=header)))


def results(**columns):
    return pd.DataFrame(columns)


def test_what_a_feed_says_of_itself():
    feed = read(frame(*BOOK, "1,b,quote,bid,0.305,", "0,c,trade,,0.2,"))
    assert [(q.name, q.first // 10**9 - T, q.last // 10**9 - T) for q in feed.questions] == [
        ("a", 0, 2),
        ("c", 0, 0),
        ("b", 1, 1),
    ]
    assert [(q.quotes_only, q.trades_only, q.sized) for q in feed.questions] == [(0, 0, 1), (0, 1, 0), (1, 0, 0)]
    assert (feed.books, feed.tick, feed.lot, feed.rows, feed.venue) == ([(0, 1), (1, 1), (2, 1)], 0.001, 0.1, 7, None)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl", "json", "xlsx", "csv.gz", "zip"])
def test_a_table_is_read_back_from_any_file(tmp_path, suffix):
    table, path = read(frame(*BOOK)).table(), tmp_path / f"feed.{suffix}"
    if suffix.startswith("json"):
        table.to_json(path, orient="records", lines=suffix == "jsonl", date_format="iso")
    elif suffix == "xlsx":
        table.assign(time=table.time.dt.tz_localize(None)).to_excel(path)
    else:
        (table.to_parquet if suffix == "parquet" else table.to_csv)(path)
    assert updates(read(path)) == READ


def test_folders_patterns_and_archives(tmp_path):
    parts = {"part-2.csv": text(*BOOK[:2]).encode(), "part-10.csv.bz2": bz2.compress(text(*BOOK[2:]).encode())}
    parts["README.md"] = b"# What this is\n"
    folder = tmp_path / "folder"
    folder.mkdir()
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as zipped, tarfile.open(tmp_path / "a.tar", "w") as tar:
        for name, content in parts.items():
            (folder / name).write_bytes(content)
            zipped.write(folder / name, name)
            tar.add(folder / name, name)
    for data in folder, f"{folder}/part*", tmp_path / "a.zip", tmp_path / "a.tar", [folder, folder / "part-2.csv"]:
        assert updates(read(data)) == READ
    assert read(folder).counts == {"files passed over as no recording, such as README.md": 1}
    (tmp_path / "a.csv.zst").write_bytes(pa.compress(text(*BOOK).encode(), "zstd", asbytes=True))
    assert updates(read(tmp_path / "a.csv.zst")) == READ


@pytest.mark.parametrize("order", ["shuffled", "by question", "in order"])
def test_many_rows_are_sorted_stably_through_a_file(tmp_path, monkeypatch, order):
    for module, name, value in [
        (ordering, "ROWS_A_BLOCK", 64),
        (ordering, "ROWS_A_SORT", 500),
        (spool, "BYTES_IN_MEMORY", 10_000),
        (batches, "SMALL_BYTES", 2000),
    ]:
        monkeypatch.setattr(module, name, value)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"time": T + rng.integers(0, 700, 3000), "question": rng.choice([*"abc"], 3000)})
    table = table.assign(kind="level", side="bid", price=0.5, quantity=np.arange(3000.0))
    table = table.sort_values({"shuffled": [], "by question": ["question", "time"], "in order": ["time"]}[order])
    table.to_csv(tmp_path / "a.csv")
    feed, expected = read(tmp_path / "a.csv"), table.sort_values("time", kind="stable")
    for _ in range(2):
        assert feed.table().quantity.tolist() == expected.quantity.tolist()
    ends = [(chunk.time[0], chunk.time[-1]) for chunk in feed.chunks()]
    assert len(ends) > 20 and all(ends[at][1] < ends[at + 1][0] for at in range(len(ends) - 1))
    assert ("rows out of order" in feed.counts) == (order == "shuffled")


def test_a_fault_deep_in_a_long_file_has_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "SMALL_BYTES", 200)
    lines = [f"{second},a,level,bid,0.4,{second}" for second in range(5000)]
    for wrong, message in ("4000,a,level,bid,x,1", "'x' is not a number"), ("4000,a,level,bid,0.4,1,2", "7 cells"):
        with pytest.raises(InputError, match=f"line 4002.*{message}"):
            read(saved(tmp_path / "a.csv", text(*lines[:4000], wrong, *lines[4001:])))


def test_a_gap_voids_the_book_until_its_next_snapshot():
    later = ["1,a,gap,,,", "2,a,level,bid,0.4,1", "2,b,level,bid,0.3,1", "3,a,trade,bid,0.4,1", "4,a,snapshot,,,"]
    feed = read(frame(*BOOK[:2], *later, "5,a,level,bid,0.4,2"))
    assert updates(feed)[1:] == [
        "1000: a gap",
        "2000: b level bid 0.3 1",
        "3000: a trade bid 0.4 1",
        "4000: a snapshot",
        "5000: a level bid 0.4 2",
    ]
    assert feed.counts == {"gaps": 1, "changes dropped while their book was unknown": 1}


def test_repeats_and_rows_out_of_order_are_counted_and_equal_trades_are_kept():
    feed = read(
        frame("2,a,level,bid,0.4,1", "2,a,level,bid,0.4,1", "1,a,trade,,0.4,3", "3,a,trade,,0.4,3", "3,a,trade,,0.4,3")
    )
    assert updates(feed) == ["1000: trade 0.4 3", "2000: level bid 0.4 1", "3000: trade 0.4 3, trade 0.4 3"]
    assert feed.counts == {"repeats dropped": 1, "rows out of order": 1}


def test_another_books_rows_do_not_cut_a_snapshot_short():
    feed = read(
        frame("0,a,snapshot,,,", "0,b,snapshot,,,", "0,a,level,bid,0.4,1", "0,b,level,bid,0.3,1", "0,b,trade,,0.3,1")
    )
    assert updates(feed) == ["0: a snapshot, a level bid 0.4 1", "0: b snapshot, b level bid 0.3 1", "0: b trade 0.3 1"]


WITH_OUTCOMES = "time,question,outcome,kind,side,price,quantity"


def test_rows_about_no_are_on_the_yes_book_and_there_once():
    lines = ["0,a,yes,level,bid,0.3,5", "0,a,No,level,ask,0.7,5", "1,a,no,trade,bid,0.6,1", "2,a,no,resolve,,1,"]
    assert updates(read(frame(*lines, header=WITH_OUTCOMES))) == [
        "0: level bid 0.3 5",
        "1000: trade ask 0.4 1",
        "2000: resolve 0",
    ]


@pytest.mark.parametrize("labels", [["D", "R", "G"], ["0", "1", "2"]])
def test_each_outcome_has_a_book_and_a_result(labels):
    data = frame(*(f"0,a,{label},level,bid,0.2,5" for label in labels), header=WITH_OUTCOMES)
    feed = read(data, outcomes=results(question=["a"], result=[labels[1]]))
    assert (feed.questions[0].outcomes, feed.books) == (tuple(labels), [(0, 0), (0, 1), (0, 2)])
    assert updates(feed)[-1] == "60000: resolve 0, resolve 1, resolve 0"
    pd.testing.assert_frame_equal(read(feed.table()).table(), feed.table())


@pytest.mark.parametrize(
    ("result", "row"), [("YES", "resolve 1"), (False, "resolve 0"), (0.5, "resolve 0.5"), ("void", "resolve")]
)
def test_a_result_with_no_time_comes_a_minute_after_the_last_row(result, row):
    feed = read(frame(*BOOK[:4]), outcomes=results(question=["A", "z"], result=[result, "no"]))
    assert updates(feed) == [*READ[:2], f"61000: {row}"]
    assert feed.counts == {"results of questions that are not in the data": 1}


def test_a_blank_result_stays_open():
    assert updates(read(frame(*BOOK[:4]), outcomes=results(question=["a"], result=[None]))) == READ[:2]


def test_rows_after_a_stated_result_are_dropped_and_the_users_result_stands():
    feed = read(frame(*BOOK), outcomes=results(question=["a"], result=["no"], time=[T + 0.5]))
    assert updates(feed) == [READ[0], "500: resolve 0"]
    assert feed.counts == {"rows dropped after their question's result": 1}


def test_a_result_dated_by_its_day_is_known_at_the_end_of_that_day():
    feed = read(frame(*BOOK[:4]), outcomes=results(question=["a"], result=["no"], time=["2023-11-14"]))
    assert feed.questions[0].last == pd.Timestamp("2023-11-15").value


@pytest.mark.parametrize(
    "times",
    [[T + 0.25], [T * 1000 + 250], [f"{T}250000000"], ["2023-11-14T23:13:20.25+01:00"], ["14 Nov 2023 22:13:20.25"]],
)
def test_times_in_any_unit(times):
    assert updates(read(frame(BOOK[3]).assign(time=times))) == ["250: trade bid 0.4 2.5"]


def test_nanoseconds_are_kept():
    assert next(rows(read(frame(BOOK[3]).assign(time=[T * 10**9 + 1]))))[0] == T * 10**9 + 1


@pytest.mark.parametrize(
    ("lines", "outcomes", "message"),
    [
        (["0,a,levl,bid,0.4,1"], None, "line 2, column 'kind'.*did you mean 'level'"),
        (["0,a,level,,0.4,1"], None, "line 2, column 'side'.*not bid or ask"),
        (["0,a,level,bid,40,1"], None, "not a probability; set `scale`"),
        (["0,a,level,bid,0.4,-1"], None, "below zero"),
        (["0,a,level,bid,0.4,"], None, "is no quantity"),
        (["0,,level,bid,0.4,1"], None, "names no question"),
        ([], None, "no prices"),
        ([*BOOK, "2,a,resolve,,0,"], None, "line 7.*two results that disagree"),
        (BOOK, results(question=["b"], result=["yes"]), "has no question 'b'"),
        (BOOK, results(question=["a"], result=["yess"]), "no outcome 'yess'; did you mean 'yes'"),
        (BOOK, results(question=["a"], won=["yes"]), "no column 'result'"),
    ],
)
def test_messages(tmp_path, lines, outcomes, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path / "a.csv", text(*lines)), outcomes=outcomes)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "no column of times"),
        ("a.csv", text(*BOOK).encode("utf-16"), "not UTF-8"),
        ("a.csv.gz", gzip.compress(text(*BOOK).encode(), mtime=0)[:-20], "cannot be unpacked"),
        ("a.zip", b"PK", "cannot be unpacked"),
        ("a.parquet", b"PAR1 and no more", "not readable as Parquet"),
        ("a.json", b'{"a": [1,\n', "not readable as JSON"),
        ("a.json", b"[]", "no column of times"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_files(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


def test_data_that_is_not_there(tmp_path):
    for data, message in (
        (tmp_path / "a", "No such file"),
        (f"{tmp_path}/*.csv", "no file fits"),
        (tmp_path, "no files"),
        (7, "not int"),
    ):
        with pytest.raises(InputError, match=message):
            read(data)
