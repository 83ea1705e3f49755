# This machine: `jobs` threads, and as many processes once starting them pays.
backend: local
