"""Stores the daemon's records, and passes them to `watch` and to an MQTT broker."""
