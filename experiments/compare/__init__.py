"""``study=compare``: a found formula against fixed forms and a forest, on unseen rows."""
