"""``study=panel``: from Compustat and CRSP to the firm-years of ``study=levels``."""
