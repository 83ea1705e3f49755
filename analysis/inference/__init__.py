"""Tests of formulas: ones that allow for the search, and the classical ones that do not."""
