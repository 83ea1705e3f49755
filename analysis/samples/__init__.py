"""Samples to study: simulated, winsorised and split."""
