"""Compatibility check: which signals a bus provides, and which functions they support."""
