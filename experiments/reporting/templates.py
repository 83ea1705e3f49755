"""The templates' environment, in which every value is escaped."""

import base64
from functools import cache
from typing import Any

import jinja2

from erclab.experiments.reporting.mathematics import render_mathml


@cache
def environment() -> jinja2.Environment:
    found = jinja2.Environment(
        loader=jinja2.PackageLoader("erclab.experiments", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.filters |= {
        "base64": lambda content: base64.b64encode(content).decode(),
        "math": render_mathml,
    }
    return found


def for_notebook(part: str, *values: Any) -> str:
    """One of the parts that pages are made of, with the style that it needs alone."""
    parts: Any = environment().get_template("reporting/parts.html.jinja").module
    return str(parts.styled(getattr(parts, part)(*values)))
