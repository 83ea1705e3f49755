"""Tables and prose for a manuscript in LaTeX."""

import re
import textwrap
import unicodedata
from typing import TYPE_CHECKING

from erclab.experiments.reporting.mathematics import is_plain_math
from erclab.primitives.escaping import escape_latex

if TYPE_CHECKING:
    from erclab.experiments.reporting.tables import Cell, Table

_PAGE_ROWS = 40
_HEADING_WIDTH, _TEXT_WIDTH = 12, 44  # in characters
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΞΠΣΦΨΩ"
# pdfLaTeX has none of these in its text fonts.
_SYMBOLS = {
    **{"\N{MINUS SIGN}": "-", "≤": r"\le", "≥": r"\ge", "≈": r"\approx", "√": r"\surd"},
    **{"∞": r"\infty", "²": "^2", "³": "^3"},
    **{
        letter: "\\" + (str.lower if letter.islower() else str.title)(name)
        for letter in _GREEK
        for name in [unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")]
    },
}
_IN_MATH = str.maketrans({symbol: rf"\ensuremath{{{code}}}" for symbol, code in _SYMBOLS.items()})


def latex_text(text: str) -> str:
    """Prose that LaTeX prints as it is."""
    return escape_latex(" ".join(text.split())).translate(_IN_MATH)


def latex_table(table: Table, label: str | None) -> str:
    """One float, or several with one number if the table is longer than a page."""
    rows: list[str] = []
    star_room = table.has_stars()
    for block in table.blocks():
        lines = [_line(table, [_cell(cell) for cell in row], star_room, row) for row in block]
        rows += [r"\midrule " * bool(rows and not n) + line for n, line in enumerate(lines)]
    header = [_line(table, _headings(table, row), star_room) for row in table.header()]
    alignment = "".join("r" if numeric else "l" for numeric in table.is_numeric())
    pages = [rows[start : start + _PAGE_ROWS] for start in range(0, len(rows) or 1, _PAGE_ROWS)]
    caption = latex_text(table.caption)
    lines = ["% Needs booktabs" + " and amsmath" * bool(table.equations()) + "."]
    for place, page in enumerate(pages):
        lines += [
            r"\begin{table}[htbp]",
            r"\centering\small",
            rf"\addtocounter{{table}}{{-1}}\caption[]{{{caption} (continued)}}"
            if place
            else rf"\caption{{{caption}}}" + rf"\label{{tab:{label}}}" * bool(label),
            rf"\smallskip\sbox0{{\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            *header,
            r"\midrule",
            *page,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\providecommand{\resizebox}[3]{#3}% graphicx's shrinks a table that is too wide",
            r"\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi",
            *(_notes(table) if place == len(pages) - 1 else []),
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _line(table: Table, texts: list[str], room: bool, cells: list[Cell] | None = None) -> str:
    """Stars hang to the right of their column, so that the digits line up."""
    stars = [cell.stars for cell in cells] if cells else [""] * len(texts)
    parts = [
        text + rf"\rlap{{$^{{{marks}}}$}}" * bool(marks) + r"\quad{}" * bool(room and numeric)
        for text, marks, numeric in zip(texts, stars, table.is_numeric(), strict=True)
    ]
    # Braces keep a leading [ or * from being read as part of the line break before it.
    return "{}" + " & ".join(parts) + r" \\"


def _cell(cell: Cell) -> str:
    text = latex_text(cell.text)
    if cell.value is not None and (power := re.fullmatch(r"(\(?)(-?[\d.]+)e([-+]\d+)(\)?)", text)):
        return rf"{power[1]}${power[2]}\times10^{{{int(power[3])}}}${power[4]}"
    if cell.value is not None and text.startswith("-"):
        return f"$-${text[1:]}"
    return _stacked(textwrap.wrap(cell.text, _TEXT_WIDTH), "t", "l")


def _headings(table: Table, row: list[Cell]) -> list[str]:
    return [
        _stacked(textwrap.wrap(text, _HEADING_WIDTH, break_long_words=False), "b", "r")
        if numeric
        else latex_text(text)
        for (text, _, _), numeric in zip(row, table.is_numeric(), strict=True)
    ]


def _stacked(lines: list[str], anchor: str, side: str) -> str:
    text = r"\\{}".join(map(latex_text, lines))
    if len(lines) < 2:
        return text
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"


def _notes(table: Table) -> list[str]:
    forms = [
        f"{form.label}~"
        + (f"${form.latex}$" if is_plain_math(form.latex or "") else latex_text(form.text))
        for form in table.equations()
    ]
    paragraphs = list(filter(None, [";\\quad ".join(forms), latex_text(table.note)]))
    text = "\\par\\smallskip\n".join(paragraphs)
    return [rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize\sloppy {text}}}"] * bool(text)
