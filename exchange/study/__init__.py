"""Scenario files, runs and their results."""
