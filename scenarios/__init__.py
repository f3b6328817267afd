"""The shipped scenarios and their data."""
