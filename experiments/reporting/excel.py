"""Tables as a workbook: numbers stay numbers, and text is never a formula."""

import io
import math
import re
from collections.abc import Mapping
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any

import xlsxwriter

if TYPE_CHECKING:
    from erclab.experiments.reporting.tables import Cell, Table

_SHOWN = re.compile(r"(\(?)-?[\d,]+(?:\.(\d+))?(e[-+]\d+)?(%?)\)?")
_LONGEST_NAME, _WIDEST = 31, 60


def to_excel(tables: Mapping[str, Table]) -> bytes:
    """A workbook with a sheet for each table, laid out as it is printed."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # the same tables, the same bytes
        style = cache(lambda **options: book.add_format(options))
        for name, table in tables.items():
            title = re.sub(r"[\[\]:*?/\\']", "_", name)[:_LONGEST_NAME]
            is_taken = title.lower() in map(str.lower, book.sheetnames)
            _write(book.add_worksheet(None if is_taken else title), table, style)
    return content.getvalue()


def _write(sheet: Any, table: Table, style: Any) -> None:
    header, numeric = table.header(), table.is_numeric()
    room, blocks, line = 3 * table.has_stars(), table.blocks(), 1
    sheet.write_string(0, 0, table.caption, style(bold=True))
    for block in (header, *blocks):
        for place, row in enumerate(block):
            look: dict[str, Any] = {"top": int(place == 0), "bottom": int(place == len(block) - 1)}
            look |= {"bold": block is header}
            for column, cell in enumerate(row):
                look["align"] = "right" if numeric[column] else "left"
                # Text that starts at its cell's edge would run into the number before it.
                look["indent"] = int(column > 0 and not numeric[column])
                padding = "_*" * (room - len(cell.stars)) * numeric[column]
                if (shape := _number_format(cell)) is not None:
                    shown = style(num_format=shape + padding, **look)
                    sheet.write_number(line, column, cell.value, shown)
                elif cell.text:
                    shown = style(num_format="@" + padding, text_wrap=True, **look)
                    sheet.write_string(line, column, cell.text, shown)
                else:
                    sheet.write_blank(line, column, None, style(**look))
            line += 1
    rows = [row for block in (header, *blocks) for row in block]
    widths = [
        min(_WIDEST, 3 + room + max(len(cell.text) for cell in column))
        for column in zip(*rows, strict=True)
    ]
    for column, width in enumerate(widths):
        sheet.set_column(column, column, width)
    small = style(text_wrap=True, valign="top", font_size=9)
    for note in filter(None, [*(f"{f.label} {f.text}" for f in table.equations()), table.note]):
        sheet.merge_range(line, 0, line, max(len(widths) - 1, 1), "", small)
        sheet.write_string(line, 0, note, small)
        sheet.set_row(line, 13 * math.ceil(len(note) / sum(widths)))  # merged cells do not grow
        line += 1
    sheet.hide_gridlines(2)
    sheet.fit_to_pages(1, 0)


def _number_format(cell: Cell) -> str | None:
    """Excel's code that shows a cell's number as its text does; None if it is no number."""
    if cell.value is None or not math.isfinite(cell.value):
        return None
    if cell.text == "< 0.001":
        return '"< 0.001"'
    if not (shown := _SHOWN.fullmatch(cell.text)):
        return None
    bracket, fraction, power, percent = shown.groups()
    digits = ("#,##0" if "," in cell.text else "0") + (
        "." + "0" * len(fraction) if fraction else ""
    )
    digits += "E+00" * bool(power) + percent
    return (rf"\({digits}\)" if bracket else digits) + f'"{cell.stars}"' * bool(cell.stars)
