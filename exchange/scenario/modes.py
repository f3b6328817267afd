"""The keys of [market] that mean something only under one mechanism or margin mode."""

from .builder import TomlTable

AUCTION, LMSR, LEVERAGED = 'mechanism = "auction"', 'mechanism = "lmsr"', 'margin = "leveraged"'
NEEDS = {
    "auctions": AUCTION,
    "auction_priority": AUCTION,
    "liquidity": LMSR,
    **dict.fromkeys(
        ("initial_margin", "maintenance_margin", "margin_call_steps", "mark_depth", "insurance"), LEVERAGED
    ),
}


def idle_keys(tables: TomlTable) -> set[str]:
    """Those that would do nothing in this scenario, whether it has them or not. It need not have been checked."""
    market, agents = tables.get("market"), tables.get("agents")
    owners = [each for each in [market, *(agents if isinstance(agents, list) else [])] if isinstance(each, dict)]
    modes = {f'margin = "{each.get("margin")}"' for each in owners}
    if isinstance(market, dict):
        modes.add(f'mechanism = "{market.get("mechanism")}"')
    return {key for key, mode in NEEDS.items() if mode not in modes}
