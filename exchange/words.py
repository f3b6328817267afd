"""Wording that runs, sweeps and audits share."""

NOT_SHOWN_RIGHT = "That does not show that its forecasts are right"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def verdict(forecaster: str, alpha: float, when: str | None) -> str:
    """`when` says when the evidence reached 1 / alpha, if it did."""
    if when is None:
        return f"{forecaster} is not rejected at level {alpha:g}: the evidence never reached {1 / alpha:.4g}."
    return f"{forecaster} is rejected at level {alpha:g}: the evidence reached {1 / alpha:.4g} {when}."
