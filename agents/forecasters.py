"""Forecasters."""

from dataclasses import dataclass

from exchange import Forecaster, Model, Outlook
from exchange.theory.layout import Floats


@dataclass(kw_only=True, eq=False)
class ModelForecaster(Forecaster):
    """Announces what its model says, and quotes the whole tree around it (Vovk 2024, Protocol B.1)."""

    model: Model

    def forecast(self, view: Outlook) -> Floats:
        return self.model.probabilities(view.history, len(view.outcomes), view.horizon)
