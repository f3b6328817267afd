"""Many runs: a grid of settings times seeds, and the statistics of each cell."""
