"""Runs an agent on a served market."""
