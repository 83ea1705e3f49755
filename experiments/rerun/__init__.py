"""``study=rerun``: a finished study again, from its manifest, to see if the numbers agree."""
