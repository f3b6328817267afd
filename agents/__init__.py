"""The built-in models and agents. Each registers through an entry point, as a user's package would."""
