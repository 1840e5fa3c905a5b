"""Aggregates the records of many trucks."""
