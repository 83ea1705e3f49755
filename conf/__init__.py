"""Hydra config groups, read as ``pkg://erclab.conf``."""
