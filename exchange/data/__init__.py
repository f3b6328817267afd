"""Readers for users' data files."""
