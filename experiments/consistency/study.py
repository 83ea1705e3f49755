"""Run the replications, and keep their tables."""

from erclab.analysis.simulations.consistency import consistency_study
from erclab.experiments.consistency.config import Config
from erclab.experiments.context import Context
from erclab.experiments.results import StudyResult
from erclab.experiments.simulation.common import to_result


def run(config: Config, context: Context) -> StudyResult:
    """The whole study."""
    study = consistency_study(config.consistency, config.gp, seed=config.seed, runner=context.run)
    return to_result(config.study, study, config.consistency, config.gp)
