"""Truck simulator that generates J1939 frames and ground truth. Requires only numpy."""
