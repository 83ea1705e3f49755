"""The options of ``study=consistency``."""

from dataclasses import dataclass, field

from erclab.analysis.simulations.settings import ConsistencySettings
from erclab.experiments.config import StudyConfig
from erclab.primitives.settings import SearchSettings

FILE_OPTIONS = ()


@dataclass
class Config(StudyConfig):
    consistency: ConsistencySettings = field(default_factory=ConsistencySettings)
    gp: SearchSettings = field(default_factory=SearchSettings)
