"""Contracts, books, matching, accounts and the event log. No clock, no I/O and no agents."""
