"""Tools for those who write agents."""
