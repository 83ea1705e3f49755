"""The journal table of ``study=levels``: the lines and the forests side by side."""

from typing import Any

import pandas as pd

from erclab.analysis.levels.averages import MeanEstimate
from erclab.experiments.levels.labels import DESIGNS, label
from erclab.experiments.reporting.journal import Estimates, JournalTable, journal_table
from erclab.experiments.reporting.words import counted, decimals, listed
from erclab.experiments.results import StudyResult

# Numbered as the columns are, the paper's equations (3) and (4) would be taken for those.
_HEADINGS = {
    "erc_no_intercept": "Line, no constant",
    "erc_linear": "Line",
    "erc_linear_range": "Line, same range",
    "erc_paper": DESIGNS["paper"],
    "erc": DESIGNS["default"],
}
_OTHER_INPUTS = {"erc_no_intercept": "None", "erc_paper": "Proxies", "erc": "Proxies"}
_OTHER_TERMS = {"book": "Book value", "intercept": "Constant"}
_R2 = {"erc_linear": "r2_linear", "erc_paper": "r2_paper", "erc": "r2"}


def estimates_table(result: StudyResult) -> JournalTable:
    """Means over the years; or, of a single year, its own estimates."""
    found, years = result.results, result.tables["years"].set_index("year")
    firms, level = result.tables["firm_years"], found["sample"]["winsorise"]
    in_range = firms["earnings"].between(
        *(firms["year"].map(years[end]) for end in ("range_low", "range_high"))
    )
    models, means = {}, get_means(result)
    for name, heading in _HEADINGS.items():
        statistics: dict[str, Any] = {
            "Other inputs": _OTHER_INPUTS.get(name, "Book value"),
            "Firm-years": int(in_range.sum()) if name == "erc_linear_range" else found["rows"],
            "Years": int(years[name].count()),
            "Mean R²" if len(years) > 1 else "R²": years[_R2[name]].mean() if name in _R2 else None,
        }
        terms = {name: "Earnings (ERC)"} | (_OTHER_TERMS if name == "erc_linear" else {})
        table = means.loc[list(terms)].rename(terms)
        models[heading] = Estimates(table, _describe_covariance(result), statistics)
    span = f"{years.index[0]}" + f" to {years.index[-1]}" * (len(years) > 1)
    proxies = [
        f"in ({column}), {listed(map(label, found['designs'][design]['proxies'])) or 'none'}"
        for column, design in ((4, "paper"), (5, "default"))
    ]
    return journal_table(
        models,
        "Price on earnings: lines and forests",
        f"{found['rows']:,} {'simulated ' * found['simulated']}firm-years of "
        f"{counted(found['firms'], 'firm')}, {span}, "
        + (f"winsorised at {100 * level:g}% within each year." if level else "not winsorised.")
        + " Coefficients are means of yearly estimates." * (len(years) > 1),
        "The errors take the years and the winsorising limits as given. The paper's design is "
        "not corrected for bias, and has none. "
        "A forest's ERC is its mean slope from the third decile of earnings, or zero, to the "
        "eighth; column (3) has only the firms in that range. A forest's R² is out of bag. "
        f"Proxies: {'; '.join(proxies)}.",
        coefficient=decimals(2),
        formats=dict.fromkeys(("R²", "Mean R²"), decimals(3)),
    )


def get_means(result: StudyResult) -> pd.DataFrame:
    """Return each coefficient's mean over the years, with the fields of `MeanEstimate`.

    A study that was saved without the table ``means`` has only yearly standard errors. Their mean
    is an upper bound of the mean's standard error, however the years are correlated.
    """
    if "means" in result.tables:
        return result.tables["means"].set_index("coefficient")
    years, names = result.tables["years"], [*_HEADINGS, *_OTHER_TERMS]
    std_errors = years.reindex(columns=[f"{name}_se" for name in names]).mean()
    means = [MeanEstimate.from_std_error(years[n].mean(), std_errors[f"{n}_se"]) for n in names]
    return pd.DataFrame(means, names)


def _describe_covariance(result: StudyResult) -> str:
    kind = "heteroskedasticity-robust (HC3)"
    if len(result.tables["years"]) == 1:
        return kind
    if "means" in result.tables:
        return f"{kind}, and clustered by firm across the years"
    return f"{kind}, averaged over the years, which allows for any correlation between them"
