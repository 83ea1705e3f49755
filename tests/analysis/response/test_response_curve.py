"""`estimate_response_curve` against known curves and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from erclab.analysis import estimate_response_curve, simulate_events
from erclab.primitives import InputError

X = simulate_events(4000, seed=3)["surprise"].to_numpy()
NOISE = np.random.default_rng(0).normal(0, 0.01, len(X))
GRID = np.quantile(X, np.linspace(0.05, 0.95, 19), method="nearest")


def compute_arctan(x):
    return 0.025 * np.arctan(900 * x)


def test_values_and_errors_match_statsmodels_on_the_same_basis():
    y = compute_arctan(X) + 5 * NOISE
    curve = estimate_response_curve(X, y)
    basis, is_used = curve.fit.basis, pd.Series(X).between(*curve.surprise_range).to_numpy()
    model = sm.OLS(y[is_used], basis.evaluate(X[is_used])).fit(cov_type="HC3")
    expected, band = model.get_prediction(basis.evaluate(GRID)), curve.evaluate(GRID)
    assert_allclose(band["estimate"], expected.predicted_mean, 1e-7)
    assert_allclose(band["std_error"], expected.se_mean, 1e-7)
    ordered = band[["uniform_low", "low", "estimate", "high", "uniform_high"]]
    assert (np.diff(ordered) > 0).all()


def test_slope_is_the_derivative_of_the_curve():
    curve, points = estimate_response_curve(X, compute_arctan(X) + NOISE), GRID[GRID != 0]
    above, below = (curve.evaluate(points * factor)["estimate"] for factor in (1.0001, 0.9999))
    assert_allclose(curve.evaluate(points)["erc"], (above - below) / (0.0002 * points), 1e-4)


@pytest.mark.parametrize("has_shocks", [False, True])
def test_bands_cover_a_known_curve(has_shocks):
    rng, covered = np.random.default_rng(1), []
    firm, period = np.divmod(np.arange(900), 30)
    options = {"firm": firm, "period": period, "absorb": ["firm", "period"]} if has_shocks else {}
    for _ in range(100):
        x = rng.choice(X, 900)
        shocks = rng.normal(0, 0.03, 30)[firm] + rng.normal(0, 0.03, 30)[period]
        y = compute_arctan(x) + rng.normal(0, 0.05, 900) + has_shocks * shocks
        band, truth = estimate_response_curve(x, y, **options).evaluate(GRID), compute_arctan(GRID)
        pointwise = (band["low"] <= truth) & (truth <= band["high"])
        uniform = (band["uniform_low"] <= truth) & (truth <= band["uniform_high"])
        covered.append((pointwise.mean(), uniform.all()))
    pointwise, uniform = np.mean(covered, axis=0)
    assert 0.92 < pointwise < 0.98
    assert uniform >= 0.89


def test_basis_grows_when_there_is_little_noise():
    def compute_truth(x):
        return 0.03 * np.sin(np.arcsinh(x / 0.0002) * 1.5)

    band = estimate_response_curve(X, compute_truth(X) + NOISE / 10).evaluate(GRID)
    assert_allclose(band["estimate"], compute_truth(GRID), atol=0.0006)


def test_zero_has_its_own_level_and_no_slope():
    y = compute_arctan(X) - 0.02 * (X == 0) + NOISE
    at_zero = estimate_response_curve(X, y).evaluate(0).iloc[0]
    assert at_zero["estimate"] == pytest.approx(y[X == 0].mean())
    assert at_zero[["erc", "erc_low", "erc_high"]].isna().all()


def test_gross_outliers_lie_beyond_the_curve_and_do_not_move_it():
    y = compute_arctan(X) + NOISE
    curve = estimate_response_curve(np.where(X.max() == X, 1e6, X), y)
    pd.testing.assert_frame_equal(
        curve.evaluate(GRID), estimate_response_curve(X, y).evaluate(GRID)
    )
    assert curve.evaluate(10).drop(columns="surprise").isna().all(axis=None)


def test_controls_are_held_at_their_means_unless_the_surprise_determines_them():
    size = 5 + np.sign(X) + np.random.default_rng(2).normal(size=len(X))
    controls = pd.DataFrame({"size": size, "magnitude": np.abs(X).clip(max=0.02)})
    curve = estimate_response_curve(X, compute_arctan(X) + 0.02 * size + NOISE, controls=controls)
    assert curve.merged_controls == ("magnitude",)
    expected = compute_arctan(GRID) + 0.02 * size.mean()
    assert_allclose(curve.evaluate(GRID)["estimate"], expected, atol=0.002)


@pytest.mark.parametrize(
    ("truth", "expected"),
    [
        (compute_arctan, set()),
        (lambda x: 0.3 * np.sign(x) * np.sqrt(np.abs(x)), set()),
        (lambda x: compute_arctan(x) + 0.01 * np.sign(x), {"jump"}),
        (lambda x: compute_arctan(x) * np.where(x < 0, 2, 1), {"symmetry"}),
        (lambda x: 10 * x / (1 + (x / 0.004) ** 2), {"monotonicity"}),
    ],
)
def test_shape_tests_reject_only_the_false_nulls(truth, expected):
    curve = estimate_response_curve(X, truth(X) + NOISE)
    pvalues = {name: getattr(curve, name).pvalue for name in ("jump", "symmetry", "monotonicity")}
    assert {name for name, pvalue in pvalues.items() if not pvalue > 0.01} == expected


def test_two_values_give_their_means_and_no_slope():
    x = np.where(X > 0, 1.0, -1.0)
    curve = estimate_response_curve(x, NOISE)
    band = curve.evaluate([-1, 1])
    assert_allclose(band["estimate"], [NOISE[x < 0].mean(), NOISE[x > 0].mean()])
    assert band["erc"].isna().all()
    assert np.isnan([curve.jump.pvalue, curve.symmetry.pvalue]).all()


def test_prediction_interval_covers_new_events():
    curve = estimate_response_curve(X, compute_arctan(X) + NOISE)
    interval = curve.predict_return(GRID)
    assert_allclose(interval["event_high"] - interval["event_low"], 2 * 1.96 * 0.01, 0.2)


@given(
    st.lists(st.integers(-40, 40), min_size=2, max_size=12, unique=True),
    st.sampled_from([20, 60, 400]),
    st.integers(0, 20),
)
def test_any_discrete_surprise_gives_a_finite_band_or_a_message(values, row_count, seed):
    rng = np.random.default_rng(seed)
    x = rng.choice(values, row_count, p=rng.dirichlet(np.ones(len(values)))) / 100
    try:
        curve = estimate_response_curve(x, rng.normal(0, 0.05, row_count))
    except InputError as error:
        assert "a curve needs" in str(error)  # noqa: PT017
        return
    band = curve.evaluate(curve.grid)
    assert np.isfinite(band[["uniform_low", "uniform_high"]]).all(axis=None)
    assert not any(test.pvalue > 1 for test in (curve.jump, curve.symmetry, curve.monotonicity))


def test_an_isolated_surprise_has_the_noise_of_one_event():
    x = np.append(np.resize([-0.02, -0.01, 0, 0.01, 0.02], 89), 0.03)
    band = estimate_response_curve(x, NOISE[:90]).evaluate(0.03)
    assert band["std_error"].item() == pytest.approx(0.01, rel=0.25)
