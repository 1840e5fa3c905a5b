"""Runs the models of a bundle."""
