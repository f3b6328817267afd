"""The simulator: the agent interfaces, what agents see, and the run loop."""
