"""One style for every figure: readable in greyscale and by the colour-blind."""

import gc
import io
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import LogFormatter, LogFormatterMathtext

from erclab.experiments.reporting.templates import for_notebook

WIDTH = 7.5  # inches

# Okabe and Ito's colours, each with its own dash so that none is told by colour alone.
LINES: tuple[dict[str, Any], ...] = (
    {"color": "#0072B2", "linestyle": "-", "linewidth": 2.2},
    {"color": "#D55E00", "linestyle": "--"},
    {"color": "#E69F00", "linestyle": "-."},
    {"color": "#009E73", "linestyle": (0, (1, 1.2))},
    {"color": "#CC79A7", "linestyle": (0, (5, 1.5, 1, 1.5, 1, 1.5))},
    {"color": "#000000", "linestyle": (0, (8, 3)), "linewidth": 1.0},
)
# The same with a marker each, for series of few points.
MARKED: tuple[dict[str, Any], ...] = tuple(
    line | {"marker": marker, "markersize": 4} for line, marker in zip(LINES, "os^Dvx", strict=True)
)
POINTS: dict[str, Any] = {"color": "#444444", "marker": "o", "markersize": 3.5, "linestyle": ""}
ERROR_BARS: dict[str, Any] = {**POINTS, "ecolor": "#aaaaaa", "elinewidth": 0.8}
# For ordered groups that dashes cannot part, as with crowds of thin lines: light to dark.
SHADES = ("#F0B030", "#2A93D0", "#1B1B4D")

_STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": "medium",
    "axes.titley": 1.0,  # finding a title's place would measure every tick again
    "figure.labelsize": "medium",
    "grid.color": "#e8e8e8",
    # Both come with matplotlib. The first matches a journal's Times, and is quick to embed.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 11,
    "legend.columnspacing": 1.0,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "lines.linewidth": 1.4,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # a column's name is text, dollar signs and all
}
_GLOBAL_STYLE = threading.RLock()


@dataclass(frozen=True)
class Chart:
    """A figure and its caption. When asked for, ``draw`` fills a new one of ``size`` inches."""

    draw: Callable[[Figure], Any] = field(repr=False)
    caption: str
    size: tuple[float, float] = (WIDTH, 4.0)

    def figure(self) -> Figure:
        """A new matplotlib figure, to change and to save."""
        with _styled():
            layout = ConstrainedLayoutEngine()
            figure = Figure(self.size, dpi=170, layout=layout)
            self.draw(figure)
            _plain_log_ticks(figure)
            layout.execute(figure)
            figure.set_layout_engine(None)  # with any engine, each saving draws it twice
        return figure

    @property
    def png(self) -> bytes:
        return self._saved[0]

    @property
    def pdf(self) -> bytes:
        return self._saved[1]

    @cached_property
    def _saved(self) -> tuple[bytes, bytes]:
        png, pdf = io.BytesIO(), io.BytesIO()
        with _styled(), _uncollected():
            figure = self.figure()
            figure.savefig(png, format="png", metadata={"Software": None})
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
            del figure
        return png.getvalue(), pdf.getvalue()

    def _repr_html_(self) -> str:
        return for_notebook("figure", self)


def _plain_log_ticks(figure: Figure) -> None:
    """The usual ones are in mathtext, which our style prints as it is typed."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
            axis.set_major_formatter("{x:g}")
        if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
            axis.set_minor_formatter(LogFormatter())


@contextmanager
def _uncollected() -> Iterator[None]:
    """A figure's many objects would set off full collections, which take a tenth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def _styled() -> Iterator[None]:
    with _GLOBAL_STYLE, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # A name in a script that the fonts lack shows as boxes, which needs no second notice.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield
