"""Validation of samples: the roles of columns, their plausible values, and attrition."""
