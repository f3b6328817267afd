"""Serves a scenario to remote agents."""
