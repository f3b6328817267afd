"""Prefix Exchange: a simulated prediction market for testing forecasters by betting."""

from importlib import import_module
from typing import TYPE_CHECKING

from . import native

INTERPRETED_BECAUSE = native.select()  # None when the compiled core is in use

# Each name is imported on first use, so that a program pays only for the parts that it needs.
_HOMES = {
    "auditing.audit": ["Audit"],
    "auditing.running": ["audit"],
    "auditing.tournament": ["Tournament"],
    "core.codes": ["BUY", "CANCEL", "LIMIT", "MARKET", "SELL"],
    "core.exchange": ["Exchange"],
    "core.refusals": ["Rejected"],
    "core.rules": ["Fees"],
    "errors": ["AgentError", "InputError"],
    "live.client": ["connect"],
    "live.serving": ["serve"],
    "sim.agent": ["Agent", "Forecaster", "Model", "Population", "Sceptic"],
    "sim.crowd": ["CrowdView"],
    "study.contract": ["check_agent"],
    "study.exporting": ["export"],
    "study.gym": ["TradingEnv"],
    "sim.outlook": ["Outlook"],
    "sim.situation": ["Situation"],
    "sim.view": ["View"],
    "study.result": ["Result"],
    "study.running": ["run"],
    "study.stored": ["load"],
    "study.sweeps.statistics": ["summarise"],
    "study.sweeps.stored": ["Sweep"],
    "study.sweeps.sweeping": ["sweep"],
}
__all__ = [name for names in _HOMES.values() for name in names if name != "TradingEnv"]  # it needs an extra

if TYPE_CHECKING:
    from .auditing.audit import Audit as Audit
    from .auditing.running import audit as audit
    from .auditing.tournament import Tournament as Tournament
    from .core.codes import BUY as BUY
    from .core.codes import CANCEL as CANCEL
    from .core.codes import LIMIT as LIMIT
    from .core.codes import MARKET as MARKET
    from .core.codes import SELL as SELL
    from .core.exchange import Exchange as Exchange
    from .core.refusals import Rejected as Rejected
    from .core.rules import Fees as Fees
    from .errors import AgentError as AgentError
    from .errors import InputError as InputError
    from .live.client import connect as connect
    from .live.serving import serve as serve
    from .sim.agent import Agent as Agent
    from .sim.agent import Forecaster as Forecaster
    from .sim.agent import Model as Model
    from .sim.agent import Population as Population
    from .sim.agent import Sceptic as Sceptic
    from .sim.crowd import CrowdView as CrowdView
    from .sim.outlook import Outlook as Outlook
    from .sim.situation import Situation as Situation
    from .sim.view import View as View
    from .study.contract import check_agent as check_agent
    from .study.exporting import export as export
    from .study.gym import TradingEnv as TradingEnv
    from .study.result import Result as Result
    from .study.running import run as run
    from .study.stored import load as load
    from .study.sweeps.statistics import summarise as summarise
    from .study.sweeps.stored import Sweep as Sweep
    from .study.sweeps.sweeping import sweep as sweep
else:

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(import_module(f".{home}", __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
