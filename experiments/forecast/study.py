"""Run the replications, and keep their tables."""

from erclab.analysis.simulations.forecast import forecast_study
from erclab.experiments.context import Context
from erclab.experiments.forecast.config import Config
from erclab.experiments.results import StudyResult
from erclab.experiments.simulation.common import to_result


def run(config: Config, context: Context) -> StudyResult:
    """The whole study."""
    study = forecast_study(config.forecast, config.gp, seed=config.seed, runner=context.run)
    return to_result(config.study, study, config.forecast, config.gp)
