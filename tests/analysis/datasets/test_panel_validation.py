"""Faults in a simulated panel give the clean ERC, or a refusal whose advice works."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from erclab.analysis.comparisons.panel import compare_on_panel
from erclab.analysis.datasets.panel_checks import PanelChecks
from erclab.analysis.datasets.validation import ValidationError
from erclab.analysis.levels.designs import ForestDesign
from erclab.analysis.levels.ercs import forest_ercs
from erclab.analysis.samples.firm_years import UNPRICED, SampleRules, prepare_firm_years
from erclab.analysis.samples.simulated_panel import simulate_panel
from erclab.experiments.levels.inputs import read_panel
from erclab.primitives.errors import InputError

CLEAN = simulate_panel(400, 2, noise=0.2, seed=3).drop(columns="true_k")
FORECAST = SampleRules(earnings="forecast")
ACCOUNTS = ["eps", "bvps"]
FIRM_NUMBERS = CLEAN["firm"].str[1:].astype(int)
# A quarter of the firms split two for one, or one for five, between 1998 and 2002.
SPLIT_FACTORS = np.where(
    (FIRM_NUMBERS % 4 == 0) & (CLEAN["year"] < 1998 + FIRM_NUMBERS % 5),
    np.where(FIRM_NUMBERS % 3, 2, 0.2),
    1,
)


def multiply(panel, columns, factors):
    return panel.assign(**{column: panel[column] * factors for column in columns})


def select_rows(fraction):
    return np.random.default_rng(1).uniform(size=len(CLEAN)) < fraction


def overwrite(column, value, fraction):
    return CLEAN.assign(
        **{column: CLEAN[column].mask(select_rows(fraction) & CLEAN[column].notna(), value)}
    )


def apply_splits(columns):
    panel = multiply(CLEAN, columns, SPLIT_FACTORS)
    return multiply(panel, ["shares"], 1 / SPLIT_FACTORS if "bvps" in columns else 1)


def follow_advice(panel, rules=FORECAST):
    """Return the sample under the first advice for each problem, and the options advised."""
    try:
        return prepare_firm_years(read_panel(panel), rules), {}
    except ValidationError as error:
        advice = [re.search(r"(?: data\.\w+=[\w.-]*\w)+", p.fix)[0] for p in error.problems]
    options = dict(re.findall(r"data\.(\w+)=(\S+)", " ".join(advice)))
    options |= {name: float(value) for name, value in options.items() if name.endswith("_scale")}
    return prepare_firm_years(read_panel(panel, **options), rules), options


def estimate_mean_erc(sample):
    return forest_ercs(sample, ForestDesign(trees=50), diagnostics=False).estimate_mean()


@pytest.fixture(scope="module")
def clean_sample():
    return prepare_firm_years(CLEAN, FORECAST)


@pytest.fixture(scope="module")
def clean_erc():
    return estimate_mean_erc(prepare_firm_years(CLEAN))


CONVERT = {"mixed_units": "convert"}
REVERSIBLE_FAULTS = {
    "eps in cents": (multiply(CLEAN, ["eps"], 100), {"eps_unit": "cents"}),
    "price in pence": (multiply(CLEAN, ["price"], 100), {"price_unit": "cents"}),
    "accounts in cents": (
        multiply(CLEAN, ACCOUNTS, 100),
        {"eps_unit": "cents", "bvps_unit": "cents"},
    ),
    "price in thousandths": (multiply(CLEAN, ["price"], 1000), {"price_scale": 0.001}),
    "total earnings": (multiply(CLEAN, ["eps"], CLEAN["shares"]), {"eps_unit": "total"}),
    "market value": (multiply(CLEAN, ["price"], CLEAN["shares"]), {"price_unit": "total"}),
    "all totals": (
        multiply(CLEAN, ["price", *ACCOUNTS], CLEAN["shares"]),
        {"price_unit": "total", "eps_unit": "total", "bvps_unit": "total"},
    ),
    "totals in another unit than the shares": (
        multiply(CLEAN, ACCOUNTS, CLEAN["shares"] / 1000),
        {"eps_unit": "total", "bvps_unit": "total", "shares_scale": 0.001},
    ),
    "one year in pence": (multiply(CLEAN, ["price"], 100 ** (CLEAN["year"] == 2002)), CONVERT),
    "history in cents": (multiply(CLEAN, ACCOUNTS, 100 ** (CLEAN["year"] < 1999)), CONVERT),
    "one year's eps too small": (
        multiply(CLEAN, ["eps"], 0.01 ** (CLEAN["year"] == 2001)),
        CONVERT,
    ),
    "late assets in thousands": (
        multiply(CLEAN, ["assets"], 1000 ** (CLEAN["year"] > 2001)),
        CONVERT,
    ),
    "two faults": (
        multiply(multiply(CLEAN, ["bvps"], 100), ["shares"], 1000 ** (CLEAN["year"] > 2001)),
        {"bvps_unit": "cents", **CONVERT},
    ),
    "repeated rows": (pd.concat([CLEAN, CLEAN[select_rows(0.3)]]), {}),
    "firms under two identifiers": (
        pd.concat([CLEAN, CLEAN[FIRM_NUMBERS < 90].assign(firm=CLEAN["firm"] + "B")]),
        {},
    ),
    "impossible years": (pd.concat([CLEAN, CLEAN[-3:].assign(year=[60375, 9999, -99])]), {}),
    "today's code beside the historical one": (CLEAN.assign(sich=CLEAN["sic"], sic=7372), {}),
    "gaps in the historical code": (CLEAN.assign(sich=CLEAN["sic"].mask(select_rows(0.5))), {}),
}


@pytest.mark.parametrize("fault", REVERSIBLE_FAULTS)
def test_reversible_fault_gives_the_clean_sample(fault, clean_sample):
    panel, expected_options = REVERSIBLE_FAULTS[fault]
    sample, options = follow_advice(panel.reset_index(drop=True))
    assert options == expected_options
    assert_allclose(
        *(s.rows.drop(columns="firm").astype(float) for s in (sample, clean_sample)), 1e-6
    )
    assert len(sample.rows) + len(sample.dropped) == len(panel)


DROP = {"implausible_rows": "drop"}
LOSSY_FAULTS = {
    "-99 in eps": (overwrite("eps", -99, 0.02), {}),
    "9999 in price": (overwrite("price", 9999, 0.02), {}),
    "-999 in optional columns": (
        overwrite("assets", -999, 0.03).assign(sic=overwrite("sic", -9, 0.02)["sic"]),
        {},
    ),
    "0 for missing eps": (overwrite("eps", 0, 0.05), {"zero_values": "drop"}),
    "negative prices": (overwrite("price", -1, 0.02), {}),
    "a few prices in pence": (multiply(CLEAN, ["price"], 100 ** select_rows(0.012)), {}),
    "some firms' prices in pence": (
        multiply(CLEAN, ["price"], 100 ** (FIRM_NUMBERS % 8 == 0)),
        DROP,
    ),
    "some firms' eps in cents": (multiply(CLEAN, ["eps"], 100 ** (FIRM_NUMBERS % 8 == 0)), DROP),
    "some firms' accounts in cents": (
        multiply(CLEAN, ACCOUNTS, 100 ** (FIRM_NUMBERS % 8 == 0)),
        DROP,
    ),
    "prices carried forward": (
        CLEAN.assign(price=CLEAN["price"].mask(select_rows(0.1), CLEAN["price"].shift(400))),
        {},
    ),
}


@pytest.mark.parametrize("fault", LOSSY_FAULTS)
def test_lossy_fault_keeps_the_erc_within_its_standard_error(fault, clean_erc):
    panel, expected_options = LOSSY_FAULTS[fault]
    sample, options = follow_advice(panel, SampleRules())
    assert options == expected_options
    assert abs(estimate_mean_erc(sample).estimate - clean_erc.estimate) < clean_erc.std_error
    assert len(sample.rows) + len(sample.dropped) == len(panel)


@pytest.mark.parametrize("column", ["price", "eps", "bvps"])
def test_second_unit_in_half_of_the_firms_is_separated(column):
    sample, options = follow_advice(multiply(CLEAN, [column], 100 ** (FIRM_NUMBERS % 2)))
    assert options == DROP
    kept_counts = (FIRM_NUMBERS[sample.rows.index] % 2).value_counts()
    assert kept_counts[0] >= 396
    # Earnings near zero look usual in either unit.
    assert kept_counts.get(1, 0) <= (60 if column == "eps" else 2)


def test_panel_without_years_is_refused():
    with pytest.raises(InputError, match="no year"):
        prepare_firm_years(CLEAN.assign(year=np.nan))


def test_clean_panel_loses_no_row(clean_sample):
    assert set(clean_sample.dropped) == {UNPRICED}
    assert clean_sample.notes == ()
    assert_frame_equal(clean_sample.rows, prepare_firm_years(CLEAN, FORECAST, checks=None).rows)


def test_faulty_row_has_its_reason_and_still_serves_as_history(clean_sample):
    panel, row = CLEAN.copy(), CLEAN.index[CLEAN["year"] == 2001][5]
    panel.loc[row, "price"] = -99
    sample = prepare_firm_years(panel, FORECAST)
    assert sample.dropped[row] == "missing-value code -99 in price"
    assert sample.raw["growth"][row + 400] == clean_sample.raw["growth"][row + 400]


def test_splits_without_a_factor_do_not_distort_growth(clean_sample):
    panel = apply_splits(["price", *ACCOUNTS])
    inferred, ignored = (
        prepare_firm_years(p).raw["growth"] for p in (panel, panel.assign(split_factor=1.0))
    )
    errors = [(growth - clean_sample.raw["growth"]).abs().mean() for growth in (inferred, ignored)]
    assert errors[0] < errors[1] / 8


def test_issue_of_shares_is_not_a_split(clean_sample):
    sample = prepare_firm_years(multiply(CLEAN, ["shares"], 2 ** (CLEAN["year"] > 1999)))
    assert_allclose(sample.raw["growth"], clean_sample.raw["growth"])


@pytest.mark.parametrize(
    ("split_columns", "exponent", "expected_options"),
    [
        (["price", *ACCOUNTS], 1, {}),
        (["price", *ACCOUNTS], -1, {}),
        ([], 1, {}),
        (ACCOUNTS, 1, {"share_basis": "convert"}),
        (["price"], 1, {"share_basis": "convert"}),
    ],
)
def test_price_and_accounts_end_on_one_share_basis(
    split_columns, exponent, expected_options, clean_sample
):
    sample, options = follow_advice(
        apply_splits(split_columns).assign(split_factor=SPLIT_FACTORS**exponent)
    )
    assert options == expected_options
    assert_allclose(sample.raw[["pb", "growth"]], clean_sample.raw[["pb", "growth"]], 1e-9)


def test_two_candidates_for_a_role_are_refused():
    panel = CLEAN.assign(close=CLEAN["price"] * 1.2)
    with pytest.raises(
        InputError, match=r"data\.columns\.price=price or data\.columns\.price=close"
    ):
        read_panel(panel)
    assert_allclose(read_panel(panel, {"price": "close"})["price"], panel["close"])
    assert "sic" not in read_panel(CLEAN, {"sic": None})


def test_python_functions_refuse_and_name_their_own_argument():
    cents = multiply(CLEAN, ["eps"], 100)
    for function in (prepare_firm_years, compare_on_panel):
        with pytest.raises(InputError, match=r"checks=PanelChecks\(eps_unit='cents'\)"):
            function(cents)
    sample = prepare_firm_years(cents, checks=PanelChecks(eps_unit="cents"))
    assert sample.notes == ("The column 'eps' was divided by 100.",)


def test_other_currency_is_refused_unless_the_check_is_off():
    panel = multiply(CLEAN, ["price"], 1400)
    with pytest.raises(InputError, match=r"or the exchange rate.*check_units=False"):
        prepare_firm_years(panel)
    assert len(prepare_firm_years(panel, checks=PanelChecks(check_units=False)).rows) == 800


def test_two_digit_years_are_refused_and_numbered_periods_are_not():
    with pytest.raises(InputError, match="Give years such as 2015"):
        prepare_firm_years(CLEAN.assign(year=CLEAN["year"] % 100))
    assert prepare_firm_years(CLEAN.assign(year=CLEAN["year"] - 1993)).years == [8, 9]


@pytest.mark.parametrize("option", [{"eps_unit": "pennies"}, {"shares_scale": 0}])
def test_invalid_option_is_named(option):
    with pytest.raises(InputError, match=f"data.{next(iter(option))}"):
        prepare_firm_years(CLEAN, checks=replace(PanelChecks(), **option))


@pytest.mark.parametrize("name", ["sec", "simfin"])
def test_real_panels_lose_few_rows(real_data, name):
    panel = read_panel(real_data / f"panel_{name}" / "firm_years.csv.gz")
    assert 0 < panel["validation_fault"].count() < 0.003 * panel["price"].count()
    assert panel["price"][panel["firm"] == "AMZN"].count() >= 3  # a real firm with an extreme P/E
