"""The options of ``study=simulation``."""

from dataclasses import dataclass, field

from erclab.analysis.simulations.settings import SimulationSettings
from erclab.experiments.config import StudyConfig
from erclab.primitives.settings import SearchSettings

FILE_OPTIONS = ()


@dataclass
class Config(StudyConfig):
    simulation: SimulationSettings = field(default_factory=SimulationSettings)
    gp: SearchSettings = field(default_factory=SearchSettings)
