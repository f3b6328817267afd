"""The claims that `exchange reproduce` checks.

Each check takes a random stream, and its players as keywords, so that a broken player can be seen to fail it.
A statistical check fails by chance at most once in a million runs.
"""

from . import calibration, coherence, decisions, forecasting, large_numbers, protocols, radical, spaces, traded

CLAIMS = [
    *protocols.CLAIMS,
    *spaces.CLAIMS,
    *decisions.CLAIMS,
    *large_numbers.CLAIMS,
    *radical.CLAIMS,
    *coherence.CLAIMS,
    *forecasting.CLAIMS,
    *calibration.CLAIMS,
    *traded.CLAIMS,
]
