"""Brings a scenario that an earlier release stored up to the present format."""

from .builder import TomlTable
from .schema import FORMAT

# Format 1 wrote the keys of every mechanism into a stored scenario. A scenario that someone typed has no such pair.
WRITTEN_BY_FORMAT_1 = {"auctions", "liquidity", "initial_margin", "mark_depth"}


def migrate(tables: TomlTable) -> set[str]:
    """Changes the tables in place. Returns the keys of [market] that the user did not write (idle or not)."""
    if type(tables.get("format")) is not int or tables["format"] != 1:
        return set()
    tables["format"] = FORMAT
    market = tables.get("market")
    if not isinstance(market, dict) or not market.keys() >= WRITTEN_BY_FORMAT_1:
        return set()
    market.setdefault("auction_priority", "time")
    for agent in agents if isinstance(agents := tables.get("agents"), list) else []:
        if isinstance(agent, dict) and agent.get("kind") == "mixture":
            agent.setdefault("learners", False)
    if isinstance(reality := tables.get("reality"), dict) and reality.get("kind") == "csv":
        reality.setdefault("order", "file")
    return set(market)
