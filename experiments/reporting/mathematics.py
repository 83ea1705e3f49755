"""Typeset a formula's LaTeX. It may come from a saved study's files, so it is not trusted."""

import html
import re
import string
from xml.etree import ElementTree

from latex2mathml.commands import FUNCTIONS
from latex2mathml.converter import convert_to_element
from latex2mathml.symbols_parser import convert_symbol
from markupsafe import Markup

from erclab.primitives.escaping import escape_latex

_UNESCAPED = {escape_latex(character): character for character in string.punctuation}
_ESCAPE = r"\\text[a-z]+\{\}|\\[^a-z]"
_TEXT = re.compile(rf"\\text\{{((?:{_ESCAPE}|[^{{}}\\])*)\}}")
# A command, or a character with which TeX leaves math mode, starts a comment or spells a command.
_TOKEN = re.compile(r"\\(?:begin|end)\{cases\}|\\[A-Za-z]+|\\.?|[$%#]|\^\^")
# With the named symbols, these cover what SymPy prints for real functions.
_ALLOWED_TOKENS = {
    *FUNCTIONS,
    *(token.removesuffix("{}") for token in _UNESCAPED if token.startswith("\\")),
    *(r"\begin{cases}", r"\end{cases}", r"\\", r"\,", r"\:", r"\;", r"\!", "\\ ", r"\|"),
    *(r"\frac", r"\sqrt", r"\left", r"\right", r"\middle", r"\max", r"\min", r"\binom"),
    *(r"\text", r"\mathrm", r"\operatorname", r"\overline", r"\quad"),
}


def is_plain_math(latex: str) -> bool:
    """Return whether ``latex`` is a formula with no link, file access, style or definition."""
    return bool(latex) and all(
        token in _ALLOWED_TOKENS or (token[1:].isalpha() and convert_symbol(token))
        for token in _TOKEN.findall(latex)
    )


def render_mathml(latex: str, display: str = "block") -> Markup:
    """Convert a formula to MathML, in which all text is escaped.

    Parameters
    ----------
    latex
        The formula, for math mode.
    display
        "block" or "inline".

    Returns
    -------
    Markup
        Empty if ``latex`` is malformed or fails `is_plain_math`, so that the caller prints text.
    """
    if not is_plain_math(latex):
        return Markup()
    texts: dict[str, str] = {}

    def replace_text(match: re.Match[str]) -> str:
        """The converter does not read LaTeX's escapes, so it gets a placeholder for each text."""
        placeholder = f"@{len(texts)}"
        texts[placeholder] = re.sub(
            _ESCAPE, lambda code: _UNESCAPED.get(code[0], code[0]), match[1]
        )
        return rf"\text{{{placeholder}}}"

    try:
        root = convert_to_element(_TEXT.sub(replace_text, latex), display=display)
    except Exception:  # the converter's syntax errors have no common base class
        return Markup()
    for element in root.iter():
        # It writes symbols as character references, which serialising would escape again.
        text = element.text or ""
        element.text = texts[text] if text in texts else html.unescape(text)
    return Markup(ElementTree.tostring(root, "unicode", short_empty_elements=False))
