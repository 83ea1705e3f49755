"""``study=forecast``: the search's forecasts beside those of OLS (Milev, 7.3.1)."""
