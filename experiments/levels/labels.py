"""What the report calls each estimate, design and variable."""

ESTIMATES = {
    "erc": "Default forest",
    "erc_paper": "Paper's forest",
    "erc_linear": "Line (4)",
    "erc_linear_range": "Line (4), same range",
    "erc_no_intercept": "Line (3)",
    "erc_true": "Truth (simulated)",
}
DESIGNS = {"default": ESTIMATES["erc"], "paper": ESTIMATES["erc_paper"]}
# What each design's columns end with, in the tables of years and of firms.
SUFFIXES = {"default": "", "paper": "_paper"}

_VARIABLES = {
    "price": "Price",
    "earnings": "Earnings per share",
    "bvps": "Book value per share",
    "size": "Size (log)",
    "growth": "Past growth",
    "pb": "P/B",
    "log_mv": "Market value (log)",
    "sic": "Industry",
    "investment": "Investment",
    "gross_profitability": "Gross profitability",
}


_UNITS = {
    **dict.fromkeys(("price", "earnings", "bvps"), "currency per share"),
    **dict.fromkeys(("growth", "investment"), "yearly, 1 = 100%"),
    **dict.fromkeys(("pb", "gross_profitability"), "ratio"),
}
PRICE_AXIS, ERC_AXIS = "Price (currency per share)", "ERC (price per unit of earnings)"


def label(variable: str, in_sentence: bool = False) -> str:
    """A user's own column keeps its name."""
    if in_sentence and variable in _VARIABLES and variable != "pb":
        return _VARIABLES[variable].lower()
    return _VARIABLES.get(variable, variable)


def axis_label(variable: str) -> str:
    """With its units, which for a user's own column are whatever the file has."""
    if variable in _UNITS:
        return f"{label(variable).removesuffix(' per share')} ({_UNITS[variable]})"
    return label(variable) if variable in _VARIABLES else f"{variable[:40]} (as in the data)"
