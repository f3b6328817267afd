"""Keeps sceptics' evidence through a run."""
