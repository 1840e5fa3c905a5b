"""Workstation tools: simulation, data sets, training and evaluation."""
