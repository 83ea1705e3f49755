"""Price on earnings in yearly cross-sections: the line, the forest and their ERCs."""
