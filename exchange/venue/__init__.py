"""Rules on top of the core: trading mechanisms, margin calls and presets of real venues."""
