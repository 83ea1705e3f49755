"""``study=consistency``: how fast the search's error falls (Milev, 7.3)."""
