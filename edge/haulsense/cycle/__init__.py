"""Derives the driving cycle and the advised mode from speed, gear and accelerator position."""
