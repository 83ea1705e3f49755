"""``study=summary``: a sweep's folder as one table, with its cells compared."""
