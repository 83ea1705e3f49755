# This machine: `jobs` threads, which share one copy of the data.
backend: threads
