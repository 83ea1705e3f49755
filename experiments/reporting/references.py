"""Citing sources. A report lists exactly those that its methods cite."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib import resources

import yaml

from erclab.experiments.reporting.latex import latex_text
from erclab.experiments.reporting.words import listed

_COVARIANCES = {
    "white1980": "HC0",
    "mackinnon1985": "HC[123]",
    "liang1986": "(?m)^clustered by (?!.* and )",
    "cameron2011": "clustered by .* and ",
    "fama1973": "Fama-MacBeth",
    "newey1987": "Newey-West",
    "driscoll1998": "Driscoll-Kraay",
}


@dataclass(frozen=True)
class Reference:
    """An entry of ``references.yaml``: an article, a book or a working paper."""

    key: str
    authors: list[str]
    title: str
    year: int | str = "n.d."
    journal: str = ""
    volume: str = ""
    pages: str = ""
    publisher: str = ""
    note: str = ""

    @property
    def names(self) -> str:
        surnames = [author.partition(",")[0] for author in self.authors]
        return listed(surnames) if len(surnames) < 4 else f"{surnames[0]} et al."

    def __str__(self) -> str:
        pages = self.pages.replace("-", "\N{EN DASH}")
        where = self.publisher or self.note or f"{self.journal} {self.volume}: {pages}"
        title = self.title + "." * (not self.title.endswith("?"))
        return f"{listed(self.authors)} ({self.year}). {title} {where}."

    def to_bibtex(self) -> str:
        kind = "article" if self.journal else "book" if self.publisher else "unpublished"
        fields = {
            "author": latex_text(" and ".join(self.authors)),
            "title": f"{{{latex_text(self.title)}}}",
            "year": str(self.year),
            "pages": self.pages.replace("-", "--"),
        } | {
            n: latex_text(str(getattr(self, n))) for n in ("journal", "volume", "publisher", "note")
        }
        lines = [f"  {name} = {{{value}}},\n" for name, value in fields.items() if value]
        return f"@{kind}{{{self.key},\n{''.join(lines)}}}\n"


def cite(key: str) -> str:
    """A source as part of a sentence: White (2000)."""
    source = bibliography()[key]
    return f"{source.names} ({source.year})"


def see(*keys: str) -> str:
    """Sources in brackets: (White 2000; Hansen 2005). Of none, nothing."""
    sources = map(bibliography().__getitem__, keys)
    return f"({'; '.join(f'{source.names} {source.year}' for source in sources)})" * bool(keys)


def as_in(*keys: str) -> str:
    """Sources to follow words that end in a bracket: ", as in White (1980)". Of none, nothing."""
    return f", as in {listed(map(cite, keys))}" * bool(keys)


def covariance_sources(kinds: Iterable[str]) -> list[str]:
    """The keys of the sources for some kinds of standard error, as their fits name them."""
    text = "\n".join(kinds)
    return [key for key, pattern in _COVARIANCES.items() if re.search(pattern, text)]


def cited_in(text: str) -> list[Reference]:
    """The sources that a text cites, in alphabetical order."""
    found = [
        source
        for source in bibliography().values()
        if re.search(rf"\b{re.escape(source.names)} \(?{re.escape(str(source.year))}", text)
    ]
    return sorted(found, key=str)


@cache
def bibliography() -> dict[str, Reference]:
    text = (resources.files(__package__) / "references.yaml").read_text("utf-8")
    return {key: Reference(key, **fields) for key, fields in yaml.safe_load(text).items()}
