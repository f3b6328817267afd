"""Agents in other processes, over MQTT."""
