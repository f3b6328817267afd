"""Running a scenario, and its tables, metrics and folder."""
