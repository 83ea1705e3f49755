"""A report: one self-contained HTML page, with its tables, figures and methods as files too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from erclab.experiments.reporting.excel import to_excel
from erclab.experiments.reporting.figures import Chart
from erclab.experiments.reporting.journal import JournalTable
from erclab.experiments.reporting.latex import latex_text
from erclab.experiments.reporting.references import Reference, cited_in
from erclab.experiments.reporting.tables import Table
from erclab.experiments.reporting.templates import environment, for_notebook


@dataclass(frozen=True)
class Report:
    """What a study shows.

    Attributes
    ----------
    template
        Its path in this package. It extends ``reporting/page.html.jinja``, and sees ``tables``,
        ``charts`` and each of ``values`` by name.
    tables, charts
        The first of each is the main one.
    findings
        The sentences that open it: what was found, and how sure that is. The first is in bold.
    cautions
        What a reader must know before trusting them.
    methods
        The paragraphs that close it. The references are the sources that they cite.
    extras
        Further files that are made from the result, by relative path.
    """

    template: str = field(repr=False)
    tables: Mapping[str, Table] = field(repr=False)
    charts: Mapping[str, Chart] = field(repr=False)
    values: Mapping[str, Any] = field(repr=False)
    findings: Sequence[str] = ()
    cautions: Sequence[str] = ()
    methods: Sequence[str] = ()
    extras: Mapping[str, bytes] = field(default_factory=dict, repr=False)

    @property
    def references(self) -> list[Reference]:
        return cited_in(" ".join(self.methods))

    def to_html(self) -> str:
        template = environment().get_template(self.template)
        return template.render(report=self, tables=self.tables, charts=self.charts, **self.values)

    def files(self) -> dict[str, str | bytes | pd.DataFrame]:
        files: dict[str, str | bytes | pd.DataFrame] = {"report.html": self.to_html()}
        for name, table in self.tables.items():
            files[f"tables/{name}.tex"] = table.to_latex(name)
            if isinstance(table, JournalTable):
                files[f"tables/{name}_formatted.csv"] = table.to_frame()
        if self.tables:
            files["tables/tables.xlsx"] = to_excel(self.tables)
        for name, chart in self.charts.items():
            files |= {f"figures/{name}.png": chart.png, f"figures/{name}.pdf": chart.pdf}
        if self.methods:
            files["methods.tex"] = "\n\n".join(map(latex_text, self.methods)) + "\n"
        if sources := self.references:
            files["references.bib"] = "\n".join(source.to_bibtex() for source in sources)
        return files | dict(self.extras)

    def _repr_html_(self) -> str:
        return for_notebook("framed", self.to_html())
