"""The connection to a broker, and the two brokers."""
