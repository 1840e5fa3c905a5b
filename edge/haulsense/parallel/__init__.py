"""Runs one job per log, in a local process pool or on a Dask cluster."""
