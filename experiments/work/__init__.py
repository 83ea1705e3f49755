"""Doing a study's units: on threads, processes or Dask, with each result kept as it ends."""
