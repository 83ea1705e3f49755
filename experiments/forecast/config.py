"""The options of ``study=forecast``."""

from dataclasses import dataclass, field

from erclab.analysis.simulations.settings import ForecastSettings
from erclab.experiments.config import StudyConfig
from erclab.primitives.settings import SearchSettings

FILE_OPTIONS = ()


@dataclass
class Config(StudyConfig):
    forecast: ForecastSettings = field(default_factory=ForecastSettings)
    gp: SearchSettings = field(default_factory=SearchSettings)
