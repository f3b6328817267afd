"""A table as people save it gives the clean table's verdict, or a message with the place, the cause and the cure."""

import gzip
import io
import json
import math
import subprocess
import sys
from datetime import date

import openpyxl
import pandas as pd
import pytest

import exchange
from exchange.data import unpacking

CLEAN = "day,p,q,y\n2024-02-13,0.25,0.5,0\n2024-01-02,0.5,0.6,1\n2024-02-01,0.125,0.25,1\n"
EVIDENCE = [math.log(each) for each in (1.2, 1.2 * 2, 1.2 * 2 * 0.5 / 0.75)]
OPTIONS = {"forecast": "p", "belief": "q", "outcome": "y", "time": "day"}


def audit(tmp_path, text, **options):
    (tmp_path / "a.csv").write_bytes(text.encode())
    return exchange.audit(tmp_path / "a.csv", **{**OPTIONS, **options})


def table(day=("2024-02-13", "2024-01-02", "2024-02-01"), p=(0.25, 0.5, 0.125), y=(0, 1, 1)):
    return pd.DataFrame({"day": day, "p": p, "q": ["50%", "60%", "25%"], "y": y}).to_csv(index=False)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN, {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\r").upper(), {}),
        (CLEAN.replace(",", ";").replace(".", ","), {}),
        ("Forecasts\np\n\n" + CLEAN.replace(",", " , ").replace("\n", "\n,,,\n\n"), {}),
        (table(day=["13/02/2024", "02/01/2024", "01/02/2024"]), {}),
        (table(day=["2/13/2024 1:00:00 PM", "1/2/2024 12:00:00 AM", "2/1/2024 9:30:00 AM"]), {}),
        (table(day=["Feb 13, 2024", "Jan 2, 2024", "February 1st, 2024"]), {}),
        (table(day=["13.02.24", "02.01.24", "01.02.24"]), {"dates": "dmy"}),
        (table(day=["2024-01-01T09:00-05:00", "2024-01-01T11:00+01:00", "2024-01-01T11:00Z"]), {}),
        (table(day=[10, 2, 9]), {}),
        (table(p=["25 %", "50%", "12,5%"]), {}),
        (table(p=["$0.25", "$0.50", "$0.125"]), {}),
        (table(p=[25, 50, 12.5]), {"scale": "percent"}),
        (table(y=["FALSE", "true", "Yes"]), {}),
        (table(y=["Dry", "rain ", "RAIN"]), {"labels": ["rain", "dry"]}),
        (table(y=[0.2, 0.3, "1,234.5"]), {"threshold": 0.2}),
        (CLEAN + "2024-03-01,0.5,0.9,NA\n2024-03-02,,0.9,1\n", {"blank": "void"}),
        (table(y=["Lost", "won", "WON"]) + "2024-03-01,0.5,90%,Cancelled\n", {}),
        (CLEAN.replace("\n", ",us\n") + "2024-03-01,0.5,0.9,1,them\n", {"where": {"us": "US"}}),
    ],
)
def test_variants(tmp_path, text, options):
    assert audit(tmp_path, text, **options).evidence["log_evidence"].tolist() == pytest.approx(EVIDENCE)


RECORDS = pd.read_csv(io.StringIO(CLEAN))
SAVERS = {
    "a.parquet": lambda path: RECORDS.assign(day=pd.to_datetime(RECORDS["day"]), y=RECORDS["y"] > 0).to_parquet(path),
    "a.json": lambda path: RECORDS.to_json(path, orient="records"),
    "columns.json": RECORDS.to_json,
    "nested.json": lambda path: path.write_text(
        json.dumps({"title": "t", "tags": [], "rows": RECORDS.to_dict("records")})
    ),
    "a.jsonl": lambda path: RECORDS.to_json(path, orient="records", lines=True),
    "a.jsonl.gz": lambda path: RECORDS.to_json(path, orient="records", lines=True),
    **dict.fromkeys(["a.csv.gz", "a.CSV.BZ2", "a.csv.xz", "a.csv.zip"], RECORDS.to_csv),
}


@pytest.mark.parametrize("name", SAVERS)
def test_other_formats(tmp_path, name):
    SAVERS[name](path := tmp_path / name)
    assert exchange.audit(path, **OPTIONS).evidence["log_evidence"].tolist() == pytest.approx(EVIDENCE)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(exchange.InputError, match=f"{name}: (not readable as|cannot be unpacked)"):
        exchange.audit(path, **OPTIONS)


def test_a_small_archive_cannot_unpack_without_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_FILE_BYTES", 10**6)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode() + b"\n" * 4 * 10**6))
    with pytest.raises(exchange.InputError, match="unpacks to"):
        exchange.audit(tmp_path / "a.csv.gz", **OPTIONS)


def test_outcomes_in_a_second_file(tmp_path):
    forecasts = RECORDS.assign(site="A", id=[1, 2, 3]).drop(columns="y")
    results = "ID;Site;y;final;on\n3;a;1;yes;2024-02-02\n2;a;1;yes;2024-01-03\n1;b;1;yes;2024-02-14\n1;a;0,4;no;\n"
    options = OPTIONS | {"event": ["site", "id"], "resolved": "on", "outcomes": tmp_path / "y.csv"}

    def audited(text, **more):
        (tmp_path / "y.csv").write_text(text)
        return exchange.audit(forecasts, **options, **more)

    found = audited(results, where={"final": "yes"})
    assert (found.open_rows, found.log_evidence) == (1, pytest.approx(EVIDENCE[-1]))
    for text, message in [
        (results, "y.csv, line 5, column 'y': '0,4' is not 0, 1"),
        (results.replace(";b;", ";a;"), "y.csv, line 5, column 'y'.*differs from an earlier row"),
        (results.replace(";a;", ";c;"), "y.csv: no row matches a forecast by site, id, such as 'A', '1'"),
    ]:
        with pytest.raises(exchange.InputError, match=message):
            audited(text)


@pytest.mark.parametrize(
    "results",
    [
        [1, 0, 0, 0, 1],
        ["Winner", "Loser", "Loser", "Loser", "Winner"],
        [1, None, None, None, 1],
        ["red", "red", "red", "grey", "grey"],
        [1, 3, 2, 2, 1],
    ],
)
def test_a_row_for_each_runner(results):
    """The first race has an overround. The rival backs red there, and lays blue at what the others' odds leave."""
    rows = {"t": [1, 1, 1, 2, 2], "race": [7, 7, 7, 8, 8], "horse": ["red", "blue", "grey", "red", "grey"]}
    rows |= {"odds": [2.5, 2, 5, 2, 2], "q": [0.55, 0.25, 0.2, 0.5, 0.5], "y": results}
    options = {"event": "race", "runner": "horse", "scale": "odds", "belief": "q", "belief_scale": "probability"}
    found = exchange.audit(pd.DataFrame(rows), forecast="odds", outcome="y", time="t", **options)
    assert math.exp(found.log_evidence) == pytest.approx(1 + (0.55 / 0.4 - 1) + (0.75 / 0.6 - 1))
    assert "5 forecasts of 2 events" in found.summary()


def test_a_dead_heat_is_shared_and_a_runner_with_no_result_did_not_run():
    rows = {"race": 1, "horse": [*"abcd"], "p": [0.3, 0.3, 0.3, 0.1], "q": [0.6, 0.3, 0.3, 0.9], "y": [1, 1, 0, None]}
    options = {"event": "race", "runner": "horse", "belief": "q", "independent": True}
    found = exchange.audit(pd.DataFrame(rows).assign(t=1), forecast="p", outcome="y", time="t", **options)
    assert (found.rows, math.exp(found.log_evidence)) == (3, pytest.approx((0.6 / 0.4 + 0.4 / 0.6) / 2))


def test_workbooks(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    rows = [[date(2024, 2, 13), 0.25, 0.5, False], [date(2024, 1, 2), 0.5, 0.6, 1], ["2024-02-01", "0,125", 0.25, True]]
    for row in [["Forecasts"], [], ["Day", "P", "Q", "Y"], *rows]:
        book.active.append(row)
    book.create_sheet("notes", 0).append(["p"])
    book.save(path)
    assert exchange.audit(path, **OPTIONS).log_evidence == pytest.approx(EVIDENCE[-1])
    book.copy_worksheet(book["Sheet"])["B5"] = 7
    book.save(path)
    with pytest.raises(exchange.InputError, match="all have these columns; set `sheet`"):
        exchange.audit(path, **OPTIONS)
    with pytest.raises(exchange.InputError, match="row 5, column 'P'"):
        exchange.audit(path, sheet="sheet copy", **OPTIONS)
    path.write_text(CLEAN)
    with pytest.raises(exchange.InputError, match="not readable as a workbook"):
        exchange.audit(path, **OPTIONS)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (table(day=["03/02/2024", "02/01/2024", "01/02/2024"]), {}, "line 2.*two ways; set `dates` to dmy .* or mdy"),
        (table(day=["13/02/2024", "02/13/2024", "01/02/2024"]), {}, "line 3.*not a date as day/month/year"),
        (table(day=["2024-02-30", "2024-01-02", "2024-02-01"]), {}, "line 2.*not a date"),
        (table(day=["13/02/65", "02/01/75", "01/02/70"]), {"dates": "dmy"}, "two-digit year"),
        (table(day=["2024-02-13", "", "2024-02-01"]), {}, "line 3.*is no time"),
        (table(p=[0.5, 50, 12]), {}, "line 3.*set `scale` to percent, cents or odds"),
        (table(p=["25%", "0.5", "12%"]), {}, "line 3.*has no sign"),
        (table(), {"scale": "percent"}, "no value is above 1"),
        (table(), {"scale": "odds"}, "line 2.*cannot be decimal odds"),
        (table(p=[0.5, "likely", 0.1]), {}, "line 3.*not a number"),
        (table(p=[0.5, "inf", 0.1]), {}, "line 3.*not a finite number"),
        (table(y=[0, "rain", 1]), {}, "line 3.*set `labels`"),
        (table(y=["dry", "rian", "dry"]), {"labels": ["rain", "dry"]}, "line 3.*did you mean 'rain'"),
        (table(y=[0, 3.5, 1]), {}, "line 3.*set `threshold`"),
        (table(y=["", "", ""]), {}, "no row has both"),
        (table(p=[0.5] * 3), {"event": "p"}, "line 3.*differs from '0' at line 2"),
        (table(day=[1, 1, 2], y=[1] * 3), {"event": "day"}, "line 3: line 2 has the same event and time.*`where`"),
        (CLEAN, {"forecast": None, "bid": "q", "ask": "p"}, "line 2.*bid above its ask"),
        (CLEAN, {"time": None}, "give `time`, or `in_order`"),
        (CLEAN, {"resolved": "day", "time": None, "in_order": True}, "`resolved` needs"),
        (CLEAN, {"known_after": "soon"}, "`known_after` is next, or a time such as 7d"),
        (CLEAN, {"known_after": 7}, "the times are dates, so give a unit"),
        (CLEAN, {"known_after": "7d", "resolved": "day"}, "not both"),
        (CLEAN, {"deadline": "7d", "as_of": "soon"}, "`as_of` 'soon': write a date"),
        (CLEAN, {"deadline": "90d"}, "3 forecasts not due by 2024-02-13"),
        (CLEAN, {"by": "y", "belief": None}, "void the test"),
        (CLEAN, {"outcomes": "b.csv"}, "`outcomes` needs `event`"),
        (CLEAN, {"spread": 2}, "`spread` cannot be 2"),
        (CLEAN, {"spred": 0}, "did you mean 'spread'"),
        (CLEAN, {"outcome": "why"}, "no column 'why'"),
        (CLEAN.replace("p,", "p1,"), {"forecast": None, "belief": None, "leads": "p*"}, "set `lead_unit`"),
    ],
)
def test_messages(tmp_path, text, options, message):
    with pytest.raises(exchange.InputError, match=message):
        audit(tmp_path, text, out=tmp_path / "out", **options)
    assert [each.name for each in tmp_path.iterdir()] == ["a.csv"]


def test_the_command_writes_tables_and_a_report_in_which_text_stays_text(tmp_path):
    label = "<img src=x>"
    (tmp_path / "a.csv").write_text(table(y=["dry", label, label]))
    words = [sys.executable, "-m", "exchange", "audit", "a.csv", *(f"--{k}={v}" for k, v in OPTIONS.items())]
    failed = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert failed.returncode == 2 and "set --labels" in failed.stderr and "Traceback" not in failed.stderr
    printed = subprocess.check_output([*words, "--labels", f"{label},dry", "--json", "--out", "out"], cwd=tmp_path)
    expected = {"rows": 3, "log_evidence": pytest.approx(EVIDENCE[-1]), "rejected_at": None}
    assert {key: json.loads(printed)[key] for key in expected} == expected
    assert json.loads((tmp_path / "out/audit.json").read_text())["format"] == 1
    assert pd.read_parquet(tmp_path / "out/evidence.parquet")["log_evidence"].tolist() == pytest.approx(EVIDENCE)
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "not rejected" in page and "img src=x" in page and label not in page
