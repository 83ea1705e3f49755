"""``study=simulation``: whether the search finds a known curve (Milev, 7.1 and 7.2)."""
