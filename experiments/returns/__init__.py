"""study=returns: the formula that links abnormal returns to earnings surprises."""
