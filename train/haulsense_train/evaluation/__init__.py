"""Comparison of bundles on identical drives, and rendering of the results."""
