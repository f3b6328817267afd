"""The papers' protocols on numpy: forecasts, the ideal market, Kelly bets and evidence."""
