"""Real venues as keywords for `Exchange`. docs/venues.md gives each figure's source, and what is simplified."""

from typing import Any, Literal

Venue = Literal["iem", "kalshi", "polymarket", "predictit", "betfair"]

PRESETS: dict[Venue, dict[str, Any]] = {
    "iem": {"tick": 0.001, "margin": "cash"},
    "kalshi": {"tick": 0.01, "lot": 0.01, "implied": True, "fees": {"taker_rate": 0.07, "round_to": 0.01}},
    "polymarket": {"tick": 0.01, "lot": 0.01, "margin": "cash", "implied": True, "fees": {"taker_rate": 0.04}},
    "predictit": {"tick": 0.01, "cost_limit": 3500, "fees": {"profit": 0.1, "withdrawal": 0.05}},
    "betfair": {"tick": 0.001, "lot": 0.01, "implied": True, "fees": {"commission": 0.05}},
}
