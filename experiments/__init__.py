"""The command and its studies: typed config, reading files, running and reporting.

Each public name is imported when it is first used.
"""

lazy from .apply.study import apply_formula as apply_formula
lazy from .command import run_sweep as run_sweep
lazy from .config import FileFormat as FileFormat
lazy from .formulas import load_formula as load_formula
lazy from .levels.inputs import read_panel as read_panel
lazy from .levels.inputs import read_yields as read_yields
lazy from .reading.inputs import read_input as read_input
lazy from .reporting.journal import Estimates as Estimates
lazy from .reporting.journal import journal_table as journal_table
lazy from .rerun.study import rerun_study as rerun_study
lazy from .results import StudyResult as StudyResult
lazy from .returns.inputs import read_events as read_events
lazy from .running import run_study as run_study
lazy from .storing.saved import redraw_study as redraw_study
lazy from .storing.storage import load_study as load_study

__all__ = [name for name in dir() if not name.startswith("_")]
