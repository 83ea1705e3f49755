"""Saved studies: what identifies one, and how its folder is written and read."""
