# This machine: `jobs` processes, from the first unit on.
backend: processes
