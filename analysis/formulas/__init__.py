"""Searching for formulas, and estimating them."""
