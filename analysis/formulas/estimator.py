"""The formula search as a scikit-learn regressor."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from erclab.analysis.formulas.observations import require_same_order
from erclab.analysis.formulas.search import search_formula
from erclab.analysis.parallel import Seed, run_units
from erclab.primitives.domain import evaluate_within_domain
from erclab.primitives.errors import require_one_of
from erclab.primitives.exports import export
from erclab.primitives.kernels.jit import Floats
from erclab.primitives.settings import SearchSettings, preset

_RANGE_POLICIES = "extrapolate", "clip"


class FormulaSearch(RegressorMixin, BaseEstimator):
    """Find a short formula for ``y`` by genetic programming.

    Parameters
    ----------
    gp : {"default", "paper"} or SearchSettings
        A preset, or every setting.
    operators, population, generations, runs : optional
        Each replaces the setting of that name in ``gp``.
    out_of_range : {"extrapolate", "clip"}
        How `predict` treats inputs beyond their range in `fit`. With "extrapolate" it evaluates
        the formula there, and raises where that is undefined. "clip" clips them to that range.
    random_state : int, Generator or None
    n_jobs : int or None
        How many runs go at once, through joblib. The result does not depend on it.

    Attributes
    ----------
    formula_ : sympy.Expr
        The chosen formula, in the data's units and column names (``x0, x1, ...`` for an array).
    model_ : erclab.primitives.Formula
        The same with named parameters, which `fit_formula` takes.
    front_ : DataFrame
        The best formula of each size; see `SearchResult`.
    logbooks_ : list of deap.tools.Logbook
        One a run.
    input_ranges_ : dict
        The lowest and highest value of each input in `fit`.

    Examples
    --------
    >>> events = simulate_events(5000, seed=0)
    >>> search = FormulaSearch().fit(events[["surprise"]], events["car"])
    >>> search.formula_
    """

    def __init__(
        self,
        gp: str | SearchSettings = "default",
        *,
        operators: Any = None,
        population: int | None = None,
        generations: int | None = None,
        runs: int | None = None,
        out_of_range: str = "extrapolate",
        random_state: Seed = 0,
        n_jobs: int | None = 1,
    ) -> None:
        self.gp = gp
        self.operators = operators
        self.population = population
        self.generations = generations
        self.runs = runs
        self.out_of_range = out_of_range
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **panel: Any) -> Self:
        """Search. ``X`` is rows x inputs; only the proportions of ``sample_weight`` matter.

        ``panel`` may hold ``controls``, ``firm``, ``period`` and ``absorb`` of `search_formula`.
        """
        require_one_of("out_of_range", self.out_of_range, _RANGE_POLICIES)
        require_same_order(X, y, sample_weight, *panel.values())
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        names = getattr(self, "feature_names_in_", [f"x{place}" for place in range(X.shape[1])])
        result = search_formula(
            dict(zip(names, X.T, strict=True)),
            y,
            weights=None if sample_weight is None else np.asarray(sample_weight),
            settings=self._settings(),
            seed=self.random_state,
            runner=partial(run_units, jobs=self.n_jobs),
            **panel,
        )
        self.model_, self.front_, self.logbooks_ = result.formula, result.front, result.logbooks
        self.formula_ = result.formula.to_sympy()
        self.input_ranges_ = {
            name: (column.min(), column.max()) for name, column in zip(names, X.T, strict=True)
        }
        return self

    def predict(self, X: Any) -> Floats:
        """Return the values of ``formula_``.

        Parameters
        ----------
        X : array-like, rows x inputs

        Returns
        -------
        ndarray
            One finite value per row.

        Raises
        ------
        InputError
            If the formula is undefined or infinite on a row.
        """
        check_is_fitted(self)
        require_one_of("out_of_range", self.out_of_range, _RANGE_POLICIES)
        columns = validate_data(self, X, dtype=np.float64, reset=False).T
        data = dict(zip(self.model_.inputs, columns, strict=True))
        if self.out_of_range == "clip":
            clipped = replace(self.model_, limits=self.input_ranges_)
            return evaluate_within_domain(clipped, data, "Drop those rows.")
        advice = "Drop those rows, or clip inputs to their fitted range with out_of_range='clip'."
        return evaluate_within_domain(self.model_, data, advice)

    def export(self, language: str) -> str:
        """The formula in "sympy", "latex", "mathematica", "numpy", "r" or "stata"."""
        check_is_fitted(self)
        return export(self.model_, language)

    def _settings(self) -> SearchSettings:
        settings = self.gp if isinstance(self.gp, SearchSettings) else preset(str(self.gp))
        given = {n: getattr(self, n) for n in ("operators", "population", "generations", "runs")}
        return replace(settings, **{n: value for n, value in given.items() if value is not None})
