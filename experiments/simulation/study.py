"""Run the replications, and keep their tables."""

from erclab.analysis.simulations.simulation import simulation_study
from erclab.experiments.context import Context
from erclab.experiments.results import StudyResult
from erclab.experiments.simulation.common import to_result
from erclab.experiments.simulation.config import Config


def run(config: Config, context: Context) -> StudyResult:
    """The whole study."""
    study = simulation_study(config.simulation, config.gp, seed=config.seed, runner=context.run)
    return to_result(config.study, study, config.simulation, config.gp)
