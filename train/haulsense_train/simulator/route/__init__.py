"""Route simulation for urban, suburban and expressway traffic, sampled at 1 Hz."""
