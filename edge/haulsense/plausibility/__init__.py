"""Checks the input signals against each other, and rejects a source address that the rest contradict."""
