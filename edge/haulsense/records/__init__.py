"""Structured results for back ends, built from decisions."""
