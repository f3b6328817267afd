"""The audit: tests a table of forecasts by betting against it."""
