"""A found formula against fixed forms and a forest, on rows that none of them saw."""
