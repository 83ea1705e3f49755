"""Reading tables as people save them: files, then sheets of cells, then values by role."""
