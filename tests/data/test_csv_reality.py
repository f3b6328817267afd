"""A CSV file as people save it gives the clean file's outcomes, or a message with the line and the cause."""

import pytest
from scenes import scene

import exchange

CLEAN = "day,amount,sky\n1,0.0,dry\n2,1.5,rain\n3,0.2,dry\n"


def outcomes(tmp_path, text, encoding="utf-8", **keys):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    return exchange.run(scene({"kind": "csv", "path": tmp_path / "a.csv", **keys})).outcomes["outcome"].tolist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").upper(),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\n,,\n\n"),
        "Weather, by day\namount\n\n" + CLEAN,
        CLEAN.replace("1.5", '"1,234.5"'),
        CLEAN.replace("1.5", "1,234").replace("1,234", '"1,234"'),
    ],
)
def test_variants(tmp_path, text):
    assert outcomes(tmp_path, text, column="sky") == ["dry", "rain", "dry"]
    assert outcomes(tmp_path, text, column="Amount", threshold=0.2) == ["dry", "rain", "dry"]


def test_a_single_column_of_decimal_commas(tmp_path):
    assert outcomes(tmp_path, "mm\n0,0\n0,5\n", column="mm", threshold=0) == ["dry", "rain"]


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (CLEAN, {"column": "amont"}, "no column 'amont'; did you mean 'amount'"),
        (CLEAN, {"column": "amount"}, "line 2, column 'amount': '0.0' is not one of .* set `threshold`"),
        (CLEAN.replace("rain", "rian"), {"column": "sky"}, "line 3.*did you mean 'rain'"),
        (CLEAN.replace("1.5", ""), {"column": "amount", "threshold": 0}, "line 3.*empty"),
        (CLEAN.replace("1.5", "NaN"), {"column": "amount", "threshold": 0}, "line 3.*not a number"),
        (CLEAN.replace("1.5", "1,5"), {"column": "amount", "threshold": 0}, "line 3: 4 cells under 3 headings"),
        (CLEAN.replace("1.5", '"1,500"'), {"column": "amount", "threshold": 2}, "line 3.*two ways; set `decimal`"),
        (CLEAN.replace("day", "sky"), {"column": "sky"}, "more than one column"),
        (CLEAN.replace("1.5", '"1.5'), {"column": "sky"}, "not readable as CSV"),
        (CLEAN, {"column": "amount", "threshold": [0, 1]}, "reality.threshold: 2 outcomes need 1"),
        (CLEAN, {"column": "sky", "encoding": "utf-16"}, "not UTF-8"),
        ('mm\n1\n""\n0\n', {"column": "mm", "threshold": 0}, "line 3.*empty"),
        ("sky\n", {"column": "sky"}, "no rows"),
        ("", {"column": "sky"}, "no column"),
    ],
)
def test_messages(tmp_path, text, keys, message):
    with pytest.raises(exchange.InputError, match=message):
        outcomes(tmp_path, text, **keys)


def test_a_file_that_is_newest_first_is_a_question(tmp_path):
    (tmp_path / "a.csv").write_text("day,sky\n15/01/2024,rain\n14/01/2024,dry\n13/01/2024,dry\n")
    reality = {"kind": "csv", "path": tmp_path / "a.csv", "column": "sky"}
    scenario = {"market": {"outcomes": ["dry", "rain"]}, "reality": reality}
    with pytest.raises(exchange.InputError, match=r"reality\.order: the dates in column 'day' run from newest"):
        exchange.run(scenario)
    for order, first in ("reversed", "dry"), ("file", "rain"):
        assert exchange.run(scenario, set={"reality.order": order}).outcomes["outcome"][0] == first
