"""``study=levels``: ERCs from a forest a year, and the case against the line."""
