"""The genetic-programming language and engine. DEAP defines it; numba runs it.

Each public name is imported when it is first used.
"""

lazy from .definitions import define_operator as define_operator
lazy from .errors import InputError as InputError
lazy from .evaluation import evaluate_as_written as evaluate_as_written
lazy from .evaluation import prepare_rows as prepare_rows
lazy from .evolution import Run as Run
lazy from .evolution import evolve as evolve
lazy from .exports import export as export
lazy from .formula import Formula as Formula
lazy from .language import Language as Language
lazy from .language import primitive_set as primitive_set
lazy from .operators import OPERATORS as OPERATORS
lazy from .operators import Operator as Operator
lazy from .parsing import parse_formula as parse_formula
lazy from .population import Population as Population
lazy from .settings import SearchSettings as SearchSettings
lazy from .settings import preset as preset
lazy from .toolboxes import build_language as build_language
lazy from .toolboxes import build_toolbox as build_toolbox

__all__ = [name for name in dir() if not name.startswith("_")]
