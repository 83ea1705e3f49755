"""The study's valid test of a null curve: which of the two it is, and on what rows."""

from dataclasses import replace

from erclab.analysis.inference.departures import TEST_SEARCH
from erclab.analysis.inference.nonlinearity import NonlinearityTest, nonlinearity_test, split_test
from erclab.analysis.parallel import Runner
from erclab.experiments.returns.config import Config
from erclab.experiments.returns.data_config import CONTROL
from erclab.experiments.returns.sample import Sample
from erclab.primitives.errors import InputError

# Above this the split test has power to spare, and takes a tenth of the time.
MAX_BOOTSTRAP_ROWS = 20_000


def valid_test(null: str, sample: Sample, config: Config, runner: Runner) -> NonlinearityTest:
    """The bootstrap on all rows; or the split test, if there are many and some are held out."""
    rows, method = sample.whole(), config.tests.method
    if method == "auto":
        is_large = len(rows) > MAX_BOOTSTRAP_ROWS and sample.split != "none"
        method = "split" if is_large else "bootstrap"
    is_fitted = config.gp.constants == "fitted"
    options = {
        "null": null,
        "seed": config.seed,
        "limits": sample.limits,
        "firm": rows.get("firm"),
        "weights": rows.get("weight"),
        "controls": rows.filter(like=CONTROL),
        "absorb": config.returns.absorb,
        "settings": replace(TEST_SEARCH, operators=config.gp.operators)
        if is_fitted
        else TEST_SEARCH,
    }
    x, y = rows["surprise"], rows["car"]
    if method == "bootstrap":
        period = sample.whole(config.returns.period).get("period")
        return nonlinearity_test(
            x, y, draws=config.tests.draws, period=period, runner=runner, **options
        )
    if sample.split == "none":
        raise InputError("tests.method=split needs held-out rows. Lower returns.holdout_min_rows.")
    return split_test(x, y, held_out=rows["held_out"], period=rows.get("period"), **options)
