"""Compares the outputs of a candidate with a baseline or with approved references, on recorded logs."""
