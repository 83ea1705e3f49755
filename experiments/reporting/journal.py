"""Models side by side, as accounting journals print them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import pandas as pd

from erclab.experiments.reporting.tables import Cell, Equation, Table
from erclab.experiments.reporting.words import decimals, listed, number, paragraph, short, shortened
from erclab.primitives.errors import InputError

if TYPE_CHECKING:
    from erclab.analysis.formulas.estimates import FormulaFit

_LEVELS = (0.10, 0.05, 0.01)
_ONE_LINE = 100  # in characters; mathematics does not wrap


@dataclass(frozen=True)
class Estimates:
    """One model's column.

    Attributes
    ----------
    table
        ``estimate``, ``std_error`` and ``p``, indexed by each term's label. Where the error is
        missing none is shown, and where ``p`` is, no stars.
    covariance
        The kind of standard error, in words.
    statistics
        What stands below the coefficients, such as ``{"Observations": 9000, "R²": 0.08}``.
    form, latex
        The model's equation, as text and for math mode.
    """

    table: pd.DataFrame
    covariance: str
    statistics: Mapping[str, Any] = field(default_factory=dict)
    form: str | None = None
    latex: str | None = None

    @classmethod
    def from_fit(cls, fit: FormulaFit) -> Estimates:
        """A formula that was searched for on the rows of the fit gets no stars."""
        from erclab.primitives.exports.latex import to_latex  # slow, and a fit has imported it

        effects = fit.problem.effects
        absorbed = {} if effects is None else {"Fixed effects absorbed": int(effects.count)}
        return cls(
            fit.table().assign(p=float("nan")) if fit.ignores_search else fit.table(),
            fit.cov_type + ", ignoring the search" * fit.ignores_search,
            absorbed | {"Observations": fit.nobs, "R²": fit.rsquared},
            str(fit.formula.to_sympy(numbers=False)),
            to_latex(fit.formula, numbers=False),
        )


@dataclass(frozen=True)
class JournalTable(Table):
    """What `journal_table` gives."""

    models: Mapping[str, Estimates] = field(repr=False)
    caption: str
    note: str
    coefficient: Callable[[Any], str] = field(repr=False)
    formats: Mapping[str, Callable[[Any], str]] = field(repr=False)
    terms: list[Any] = field(repr=False)

    def header(self) -> list[list[Cell]]:
        return [[Cell(), *map(Cell, row)] for row in (_numbers(self.models), self.models)]

    def blocks(self) -> list[list[list[Cell]]]:
        models, coefficients = self.models.values(), []
        for term in self.terms:
            above, below = zip(*(self._cells(model, term) for model in models), strict=True)
            coefficients += [[Cell(str(term)), *above], [Cell(), *below]]
        statistics = [
            [Cell(name), *(self._statistic(name, model.statistics.get(name)) for model in models)]
            for name in dict.fromkeys(name for model in models for name in model.statistics)
        ]
        return [block for block in (coefficients, statistics) if block]

    def is_numeric(self) -> list[bool]:
        return [False] + [True] * len(self.models)

    def equations(self) -> list[Equation]:
        return [
            Equation(
                label, shortened(model.form), model.latex if len(model.form) <= _ONE_LINE else None
            )
            for label, model in zip(_numbers(self.models), self.models.values(), strict=True)
            if model.form
        ]

    def to_frame(self) -> pd.DataFrame:
        """The table for a CSV file, which a spreadsheet must read as it is meant.

        Stars have their own columns, and errors square brackets, since (2) is read as -2.
        """

        def spread(cell: Cell) -> list[Any]:
            if cell.value is None:
                return [cell.text, ""]
            plain = cell.text.replace(",", "")
            if plain.startswith("("):
                return [f"[{plain[1:-1]}]", ""]
            # As text, a negative number would be guarded like a formula.
            return [Decimal(plain) if re.fullmatch(r"-[\d.e+-]+", plain) else plain, cell.stars]

        rows = [
            [label.text.replace("R²", "R-squared"), *(part for c in cells for part in spread(c))]
            for block in self.blocks()
            for label, *cells in block
        ]
        names = ["Term"]
        for label, name in zip(_numbers(self.models), self.models, strict=True):
            names += [f"{label} {name}", f"Stars {label}"]
        notes = [*(f"{form.label} {form.text}" for form in self.equations()), self.note]
        rows += [[note.replace("R²", "R-squared")] + [""] * (len(names) - 1) for note in notes]
        return pd.DataFrame(rows, columns=names, dtype=object)

    def _cells(self, model: Estimates, term: Any) -> tuple[Cell, Cell]:
        if term not in model.table.index:
            return Cell(), Cell()
        estimate, error, p = model.table.loc[term, ["estimate", "std_error", "p"]].astype(float)
        above = Cell.of(estimate, self.coefficient)
        below = Cell() if pd.isna(error) else Cell(f"({self.coefficient(error)})", error)
        return above._replace(stars="*" * sum(p < level for level in _LEVELS)), below

    def _statistic(self, name: str, value: Any) -> Cell:
        usual = decimals(4) if "R²" in name else number
        return Cell() if value is None else Cell.of(value, self.formats.get(name, usual))


def journal_table(
    models: Mapping[str, Estimates | FormulaFit],
    caption: str,
    sample: str,
    note: str = "",
    *,
    coefficient: Callable[[Any], str] = short,
    formats: Mapping[str, Callable[[Any], str]] | None = None,
    order: Callable[[Any], Any] = lambda term: 0,
) -> JournalTable:
    """Models side by side, with standard errors in brackets and stars.

    Parameters
    ----------
    models
        Each column, by its heading.
    sample, note
        A sentence that names the sample, and any others. Between them go the covariance and the
        meaning of the stars.
    coefficient, formats
        How estimates and errors are written, and any of the statistics below them.
    order
        A key to sort the terms by. Otherwise they stand in the order of their first use.
    """
    columns = {str(name): _column(name, model) for name, model in models.items()}
    has_p = any(model.table["p"].notna().any() for model in columns.values())
    sentences = [
        sample,
        _covariances(columns),
        "*, ** and *** mark two-sided p-values below 0.10, 0.05 and 0.01." * has_p,
        note,
    ]
    terms = dict.fromkeys(term for model in columns.values() for term in model.table.index)
    notes = paragraph(sentences)
    return JournalTable(
        columns, caption, notes, coefficient, formats or {}, sorted(terms, key=order)
    )


def _column(name: Any, model: Any) -> Estimates:
    if hasattr(model, "ignores_search"):  # importing the class of fits is slow
        return Estimates.from_fit(model)
    is_whole = isinstance(model, Estimates) and {"estimate", "std_error", "p"} <= {*model.table}
    if not (is_whole and model.table.index.is_unique):
        raise InputError(
            f"The model {name!r} must be a result of fit_formula, or Estimates(table, covariance) "
            "whose table has the columns estimate, std_error and p, and one row for each term."
        )
    return model


def _numbers(models: Mapping[str, Estimates]) -> list[str]:
    return [f"({place + 1})" for place in range(len(models))]


def _covariances(models: Mapping[str, Estimates]) -> str:
    kinds: dict[str, list[str]] = {}
    for label, model in zip(_numbers(models), models.values(), strict=True):
        if model.table["std_error"].notna().any():
            kinds.setdefault(model.covariance, []).append(label)
    named = [f"in {listed(labels)}, " * (len(kinds) > 1) + kind for kind, labels in kinds.items()]
    return f"Standard errors are in brackets: {'; '.join(named)}." * bool(kinds)
