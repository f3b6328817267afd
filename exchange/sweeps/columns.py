"""The columns of a sweep's results that its runs fill, with their types."""

from ..results.frictions import PARTS

COLUMNS = {
    **dict.fromkeys(("log_evidence", "ideal_log_evidence"), "float64"),
    "rejected_at": "Int64",
    **dict.fromkeys(("profit", "bankroll"), "float64"),
    **dict.fromkeys(("ideal_rejected_at", "steps", "margin_calls", "defaults"), "Int64"),
    "false_alarm": "boolean",
    **dict.fromkeys([*(f"lost_to_{part}" for part in PARTS), "closed_form_growth"], "float64"),
    **dict.fromkeys(("digest", "lapsed", "note", "error"), "string"),
}
