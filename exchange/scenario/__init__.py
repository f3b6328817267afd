"""From a scenario file to a simulation."""
