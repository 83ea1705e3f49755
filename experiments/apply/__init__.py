"""``study=apply``: a saved formula on a new file."""
