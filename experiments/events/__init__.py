"""``study=events``: from vendor downloads to a table of surprises and abnormal returns."""
