"""Milev's section 7: how the search does on simulated data, where the truth is known."""
