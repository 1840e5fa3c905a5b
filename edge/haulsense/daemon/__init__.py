"""The daemon: a deterministic core (`gateway`) and its I/O layer (`loop`)."""
