"""Runs the engine on a recorded drive and summarises its decisions."""
