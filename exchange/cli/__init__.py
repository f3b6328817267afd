"""The `exchange` command: it parses, calls and prints."""
