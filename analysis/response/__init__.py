"""The ERC and the response curve of an event sample, with no assumed form."""
