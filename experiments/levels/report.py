"""The words and tables of ``study=levels``, drawn from a result alone."""

from typing import Any

import pandas as pd

from erclab.analysis.samples.firm_years import UNPRICED
from erclab.analysis.samples.firm_years_rules import MADE_FROM_PRICE
from erclab.experiments.levels.estimates_table import estimates_table, get_means
from erclab.experiments.levels.forest_charts import draw_forest_charts, surfaces
from erclab.experiments.levels.labels import DESIGNS, ESTIMATES, SUFFIXES, label
from erclab.experiments.levels.line_charts import draw_line_charts
from erclab.experiments.levels.methods import methods
from erclab.experiments.levels.stata import STATA_FILE, to_stata
from erclab.experiments.reporting.page import Report
from erclab.experiments.reporting.tables import Display
from erclab.experiments.reporting.words import counted, decimals, p_value, paragraph, percent
from erclab.experiments.results import StudyResult

_TWO, _PERCENT = decimals(2), percent(1)
_CHECKED_FIRMS = 1000  # the smallest cross-section on which the bias was measured to be negligible


def summary(result: StudyResult) -> str:
    """What the command prints."""
    found = result.results
    notes = found["sample"]["notes"]
    return "\n".join([*_findings(result), _sample_sentence(found), *notes, *_cautions(result)])


def render(result: StudyResult) -> Report:
    values = {
        "found": result.results,
        "sample_sentence": _sample_sentence(result.results),
        "designs": DESIGNS,
        "label": label,
        "made_from_price": MADE_FROM_PRICE,
        "surfaces": [shape for design in DESIGNS for shape in surfaces(result, design)],
    }
    tables = {
        "estimates": estimates_table(result),
        **_erc_displays(result),
        **_line_displays(result),
        **_sample_displays(result),
        **_optional_displays(result),
    }
    charts = draw_line_charts(result) | draw_forest_charts(result)
    words = _findings(result), _cautions(result), methods(result)
    extras = {STATA_FILE: to_stata(result)}
    return Report("levels/report.html.jinja", tables, charts, values, *words, extras)


def _findings(result: StudyResult) -> list[str]:
    found, years = result.results, result.tables["years"]
    means = {name: _TWO(mean) for name, mean in found["means"].items()}
    low, high = get_means(result).loc["erc", ["low", "high"]]
    opening = (
        f"The ERC averages {means['erc']} over {len(years)} years"
        if len(years) > 1
        else f"The ERC is {means['erc']}"
    ) + f" (95% interval {low:.2f} to {high:.2f})"
    sentences = [
        opening + (f"; the truth is {means['erc_true']}." if found["simulated"] else "."),
        _certainty(years),
        f"The paper's design gives {means['erc_paper']}. The line gives {means['erc_linear']} on "
        f"all firms, and {means['erc_linear_range']} on the forests' range of earnings.",
    ]
    if "premia" in found:
        sentences.append(_describe_premia(found["premia"]))
    return sentences


def _describe_premia(premia: dict[str, Any]) -> str:
    def format_rate(rate: float | None) -> str:
        return _PERCENT(rate) or "undefined"

    if of_means := premia.get("of_mean_erc"):
        rates, erc = (
            {name: of_mean["estimate"] for name, of_mean in of_means.items()},
            of_means["erc"],
        )
        opening = f"The mean ERC implies a risk premium of {format_rate(rates['erc'])}"
        if erc["estimate"] is None:
            opening = "The mean ERC is not positive, so it implies no risk premium"
        elif erc["high"] is None:
            opening += f" (95% interval from {format_rate(erc['low'])}, with no upper bound)"
        else:
            opening += f" (95% interval {format_rate(erc['low'])} to {format_rate(erc['high'])})"
    else:
        rates = premia["mean"]
        opening = f"The implied risk premium averages {format_rate(rates['erc'])}"
    return (
        f"{opening}. It is {format_rate(rates['erc_paper'])} by the paper's design, and "
        f"{format_rate(rates['erc_linear'])} by the line."
    )


def _certainty(years: pd.DataFrame) -> str:
    positive, above, below = (
        (years["erc_low"] > 0).sum(),
        (years["erc_low"] > years["erc_linear"]).sum(),
        (years["erc_high"] < years["erc_linear"]).sum(),
    )
    if len(years) == 1:
        line = "is above" if above else "is below" if below else "includes"
        zero = "is above zero" if positive else "does not show that price rises with earnings"
        return f"That interval {zero}, and it {line} the line's estimate."
    reach = (years["erc_high"] - years["erc_low"]).median() / 2

    def within(count: int) -> str:
        return (
            "every year" if count == len(years) else counted(count, "year") if count else "no year"
        )

    return (
        f"A year's 95% interval is typically ±{reach:.2f}. It lies above zero in "
        f"{within(positive)}, and above the line's estimate in {within(above)}"
        + (f"; it lies below that in {within(below)}." if below else ".")
    )


def _sample_sentence(found: dict[str, Any]) -> str:
    reasons, years = found["sample"]["dropped"], found["years"]
    unpriced, dropped = reasons.get(UNPRICED, 0), sum(reasons.values())
    sentences = [
        f"{found['rows']:,} {'simulated ' * found['simulated']}firm-years of {found['firms']:,} "
        f"firms, {years[0]['year']}" + f" to {years[-1]['year']}" * (len(years) > 1) + ".",
        f"{unpriced:,} more row(s) have no price, and serve as history." * (unpriced > 0),
        f"{dropped - unpriced:,} row(s) are left out." * (dropped > unpriced),
        "See dropped.csv." * (dropped > 0),
    ]
    return paragraph(sentences)


def _cautions(result: StudyResult) -> list[str]:
    years, cautions = result.tables["years"], []

    def listed(table: pd.DataFrame, is_meant: pd.Series) -> str:
        return ", ".join(map(str, table["year"][is_meant]))

    if small := listed(years, years["rows"] < _CHECKED_FIRMS):
        cautions.append(
            f"Fewer than {_CHECKED_FIRMS:,} firms in {small}: the ERC is rough there, can keep "
            "part of the forest's bias, and counts in the average like any other year's."
        )
    if (premia := result.tables.get("premia")) is not None:
        if unknown := listed(premia, premia["risk_free"].isna()):
            cautions.append(f"No yield, and so no risk premium, for {unknown}.")
        if undefined := listed(years, (years[premia.filter(like="erc").columns] <= 0).any(axis=1)):
            cautions.append(
                f"An ERC is not positive in {undefined}, so that year has no premium from it."
            )
    return cautions


def _erc_displays(result: StudyResult) -> dict[str, Display]:
    tables, years = result.tables, result.tables["years"]
    estimates = {n: words for n, words in ESTIMATES.items() if n in years}
    del estimates["erc_no_intercept"]
    statistics = {"mean": "Mean", "std": "SD", "min": "Least", "median": "Median", "max": "Most"}
    interval = {"erc": estimates["erc"], "erc_low": "95% from", "erc_high": "to"}
    return {
        "ercs": Display(
            tables["ercs"],
            {"estimate": "Estimate"} | statistics,
            "The ERCs across years",
            "On US firms of 1970 to 2016, Starica's means are 8.01 for the forest and 2.91 for "
            "line (4).",
            dict.fromkeys(statistics, _TWO) | {"estimate": ESTIMATES.__getitem__},
        ),
        "years": Display(
            years,
            {"year": "Year", "rows": "Firms"}
            | interval
            | {"erc_forest": "Before correction"}
            | estimates
            | {"range_low": "Range from", "range_high": "to"},
            "Each year's ERC",
            "The range is that of earnings, from the third decile or zero to the eighth decile.",
            dict.fromkeys(years.columns.drop("rows"), _TWO) | {"year": str},
        ),
        **{f"firm_slopes_{design}": _firm_display(result, design) for design in DESIGNS},
    }


def _firm_display(result: StudyResult, design: str) -> Display:
    firms, suffix = result.tables["firms"], SUFFIXES[design]
    years, by_year = result.tables["years"].set_index("year"), firms.groupby("year")
    k = by_year[f"k{suffix}"]
    columns = {
        **{f"Median {name}": by_year[name + suffix].median() for name in ("L", "k", "U")},
        "Median upper slope": by_year[f"k_upper{suffix}"].median(),
        "SD of k": k.std(),
        "Split-half r": years[f"split_half{suffix}"],
        "Reliability": years[f"reliability{suffix}"],
    }
    note = (
        "Split-half r is the correlation of k between forests grown on disjoint halves, and "
        "reliability its Spearman-Brown value for the whole sample. A firm has no cost of equity "
        "where its k is not clearly positive."
    )
    if f"calibration{suffix}" in years:
        columns |= {"Calibration": years["calibration"], "Std. error": years["calibration_se"]}
        note += " Calibration is the share of the forest's spread that out-of-bag prices confirm."
    if f"shrinkage{suffix}" in years:
        columns["Spread kept"] = years["shrinkage"]
        note += " k keeps the share of that spread that is expected, given the calibration."
    if "k_true" in firms:
        columns["r with true k"] = k.corr(firms["k_true"])
    shares = {
        "1 / median k": 1 / k.median().where(k.median() > 0),
        "No cost of equity": 1 - by_year[f"cost_of_equity{suffix}"].count() / k.size(),
    }
    return Display(
        pd.DataFrame(columns | shares).reset_index(),
        {"year": "Year"} | {name: name for name in columns | shares},
        f"{DESIGNS[design]}: the firms' slopes",
        note,
        dict.fromkeys(columns, _TWO) | dict.fromkeys(shares, _PERCENT) | {"year": str},
    )


def _line_displays(result: StudyResult) -> dict[str, Display]:
    tables, tests = result.tables, result.tables["subsample_tests"]
    rejections = (tests[["t_erc", "t_r2"]].abs() > 2).groupby(tests["experiment"], sort=False).sum()
    regressions = {"erc_no_intercept": "(3) Earnings", "erc_no_intercept_se": "Std. error"}
    regressions |= {"erc_linear": "(4) Earnings", "erc_linear_se": "Std. error"}
    regressions |= {"book": "(4) Book value", "intercept": "(4) Constant", "r2_linear": "(4) R²"}
    spread = {"mean": "Mean ERC", "sd": "SD", "std_error": "Std. error"}
    spread["mean_without_book"] = "Mean ERC, no book value"
    error_rule = "is clustered by firm" if "means" in tables else "takes them as independent"
    return {
        "regressions": Display(
            tables["years"],
            {"year": "Year"} | regressions,
            "The yearly linear regressions",
            "(3) has no constant. Standard errors are robust to heteroskedasticity (HC3).",
            dict.fromkeys(regressions, _TWO) | {"year": str},
        ),
        "decile_ercs": Display(
            tables["decile_ercs"],
            {"proxy": "Proxy", "decile": "Decile", "years": "Years"} | spread,
            "The linear ERC by decile of a proxy (the paper's table 3)",
            "Regression (4) within each year's decile. The SD is across years, and the standard "
            f"error {error_rule}. Within a decile of P/B, book value all but fixes the price, so "
            "the last column leaves it out.",
            dict.fromkeys(spread, _TWO) | {"proxy": label},
        ),
        "rejections": Display(
            rejections.assign(years=len(tables["years"])).reset_index(),
            {"experiment": "Thinned by", "years": "Years"}
            | {"t_erc": "ERCs differ", "t_r2": "R² differ"},
            "Years in which the line tells nearly equal subsamples apart",
            "|t| above 2. As in the paper, errors are classical and the overlapping subsamples are "
            "treated as independent. The paper gives no test of R²; ours takes its variance to be "
            "4R²(1 - R²)²/n.",
            {"experiment": label},
        ),
    }


def _sample_displays(result: StudyResult) -> dict[str, Display]:
    tables = result.tables
    statistics = {"mean": "Mean", "sd": "SD"}
    statistics |= {name: f"{name[1:]}%" for name in tables["descriptives"].filter(regex=r"^p\d")}
    variables = {name: label(name) for name in tables["correlations"]["variable"]}
    return {
        "sample": Display(tables["sample"], {"item": "", "rows": "Rows"}, "The sample"),
        "descriptives": Display(
            tables["descriptives"],
            {"variable": "Variable", "rows": "Rows"} | statistics,
            "Descriptive statistics (the paper's table 1)",
            formats=dict.fromkeys(statistics, _TWO) | {"variable": label},
        ),
        "correlations": Display(
            tables["correlations"],
            {"variable": ""} | variables,
            "Correlations (the paper's table 2)",
            "Pearson's above the diagonal, Spearman's below.",
            dict.fromkeys(variables, _TWO) | {"variable": label},
        ),
    }


def _optional_displays(result: StudyResult) -> dict[str, Display]:
    tables, displays = result.tables, {}
    if "premia" in tables:
        spans = ("mean", "last_30_years")
        means = pd.DataFrame([result.results["premia"][span] for span in spans], dtype=float)
        means["year"] = ["Mean", "Mean, last 30 years"]
        is_long = tables["premia"]["year"].max() - tables["premia"]["year"].min() >= 30
        premia = pd.concat([tables["premia"].astype({"year": str}), means[: 1 + is_long]])
        rates = {"risk_free": "Risk-free rate"}
        rates |= {name: words for name, words in ESTIMATES.items() if name in premia}
        rates["earnings_yield"] = "Mean earnings / mean price"
        displays["premia"] = Display(
            premia,
            {"year": "Year"} | rates,
            "Implied risk premia",
            "1/ERC less the risk-free rate, as in (17) and (18); the last column is (28). "
            "A mean of yearly premia is raised by the noise in the yearly ERCs, and is undefined "
            "if one of them is not positive. The findings give the premium of the mean ERC.",
            dict.fromkeys(rates, _PERCENT),
        )
    if "predictor_sets" in tables:
        sizes = {"mean_error": "Mean |error|", "median_error": "Median |error|", "rmse": "RMSE"}
        displays["predictor_sets"] = Display(
            tables["predictor_sets"],
            {"predictors": "Predictors"} | sizes,
            "Out-of-bag pricing errors",
            "Each set also gets the other sets' predictors, shuffled, so that all forests have as "
            "many inputs.",
            dict.fromkeys(sizes, decimals(3)),
        )
        displays["predictor_tests"] = Display(
            tables["predictor_tests"],
            {"first": "From", "second": "To", "gain": "Fall in mean |error|"}
            | {"std_error": "Std. error", "t": "t", "p": "p"},
            "Paired tests",
            f"Standard errors: {tables['predictor_tests']['errors'].iloc[0]}. They take the "
            "forests as given, so treat a p-value near the threshold with care.",
            {"t": _TWO, "p": p_value},
        )
    return displays
