"""How often each test rejects the line at the 5% level, when it is true and when it is not.

    python benchmarks/level_and_power.py EVENTS.csv [--samples 500] [--tests headline,split,paper]
    python benchmarks/level_and_power.py EVENTS.csv --power [--samples 200]

Surprises and residuals are drawn from a file of real events; the returns are simulated. Each
sample goes through the study's own preparation, winsorising included, and its own choice of test.
Targets: at most 7.5% for a true line; and, where RESET with HC3 errors finds an S-shape in 40 to
60% of samples, at most half its misses.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import read_real_events, show
from scipy import optimize

from erclab import analysis
from erclab.analysis.parallel import Unit
from erclab.experiments.returns.config import Config, Returns, Tests
from erclab.experiments.returns.headline import valid_test
from erclab.experiments.returns.sample import prepare_sample
from erclab.primitives import preset

SLOPE = 2.0
SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "arctan": lambda x: np.arctan(x / 0.001),
    "wide tanh": lambda x: np.tanh(x / 0.005),
    "signed root": lambda x: np.sign(x) * np.sqrt(np.abs(x) / 0.01),
}
# Not an S, so the target is not for it. It shows what leaving out the clipped rows costs.
SHAPES["V"] = lambda x: np.minimum(np.abs(x) / 0.01, 10)
ERRORS = ("normal", "growing", "real, random signs", "real, shuffled", "real, own skew")
FLAWS = ("linear in the clipped surprise", "winsorised beforehand", "1 in 200 wrong")
Design = Callable[[np.random.Generator], pd.DataFrame]


@dataclass(frozen=True)
class Pool:
    """Real surprises in order, each with its residual from the arctan."""

    surprises: np.ndarray
    residuals: np.ndarray

    @cached_property
    def centred(self) -> np.ndarray:
        """Residuals with no curve left. They keep their skew, which changes with the surprise."""
        bins = pd.qcut(self.surprises, 200, labels=False, duplicates="drop")
        return self.residuals - (np.bincount(bins, self.residuals) / np.bincount(bins))[bins]

    def cross_section(self, rows: int, errors: str, rng: np.random.Generator) -> pd.DataFrame:
        drawn = rng.integers(len(self.surprises), size=rows)
        x, normal = self.surprises[drawn], rng.normal(0, 0.08, rows)
        noise = {
            "normal": normal,
            "growing": normal * np.minimum(1 + np.abs(x) / 0.02, 4),
            "real, random signs": self.residuals[drawn] * rng.choice([-1, 1], rows),
            "real, shuffled": rng.choice(self.residuals, rows),
            "real, own skew": self.centred[drawn],
        }[errors]
        return pd.DataFrame({"surprise": x, "car": SLOPE * x + noise})

    def flawed(self, rows: int, flaw: str, rng: np.random.Generator) -> pd.DataFrame:
        """A true line, in a surprise that is not quite the one in the file."""
        events = self.cross_section(rows, "real, random signs", rng)
        x, clipped = events["surprise"], winsorised(events)["x"]
        changes = {
            "linear in the clipped surprise": {"car": events["car"] + SLOPE * (clipped - x)},
            "winsorised beforehand": {"surprise": clipped},
            "1 in 200 wrong": {"surprise": x.mask(events.index % 200 == 0, 100 * x)},
        }
        return events.assign(**changes[flaw])

    def panel(self, firms: int, dates: int, shared: bool, rng: np.random.Generator) -> pd.DataFrame:
        """Firm and date shocks make up half the variance of both variables.

        Shared shocks keep the line true only if the surprise is normal, so then it is.
        """
        firm, date = np.divmod(np.arange(firms * dates), dates)
        shocks = rng.normal(0, 0.5, (2, firms))[:, firm] + rng.normal(0, 0.5, (2, dates))[:, date]
        latent, noise = shocks[[0, 0 if shared else 1]] + rng.normal(0, 0.5**0.5, shocks.shape)
        real = np.sort(rng.choice(self.surprises, len(latent)))[latent.argsort().argsort()]
        x = 0.01 * latent if shared else real
        days = pd.Timestamp("2000-01-20") + pd.to_timedelta(91 * date, "D")
        return pd.DataFrame(
            {"firm": firm, "date": days, "surprise": x, "car": SLOPE * x + 0.08 * noise}
        )


def until_decided(work: Any, job: Any, units: Sequence[Unit], /) -> list[np.ndarray]:
    """The verdict of all 199 draws, sooner: after 10 exceedances, p is above 0.05 for certain.

    The fixed terms alone often show that many, and then no draw needs its search.
    """
    statistics: list[np.ndarray] = []
    for find in (type(job).floors, work):
        for place, unit in enumerate(units):
            statistics[place : place + 1] = [find(job, unit)]
            if (np.concatenate(statistics)[: Tests.draws] >= job.observed).sum() >= 10:
                return statistics
    return statistics


def valid(method: str, events: pd.DataFrame, seed: int, null: str = "line") -> dict[str, float]:
    if method == "split" and len(events) < Returns.holdout_min_rows:
        return {}
    config = Config(seed=seed, tests=Tests(method=method))
    sample = prepare_sample(events, config.returns, seed)
    return {
        method.replace("auto", "headline"): valid_test(null, sample, config, until_decided).pvalue
    }


def true_arctan(events: pd.DataFrame, seed: int) -> dict[str, float]:
    """The same sample with the real data's arctan in place of the line, and that as the null."""
    x = events["surprise"]
    curved = events.assign(car=events["car"] - SLOPE * x + 0.022 * SHAPES["arctan"](x))
    return {"arctan null": valid("auto", curved, seed, "arctan")["headline"]}


def winsorised(events: pd.DataFrame) -> pd.DataFrame:
    return events.assign(x=events["surprise"].clip(*events["surprise"].quantile([0.01, 0.99])))


def paper(events: pd.DataFrame, seed: int) -> dict[str, float]:
    """Milev's J and F, after a search of 500 trees for 20 generations: far less than his."""
    data, small = (
        winsorised(events),
        replace(preset("paper"), population=500, generations=20, runs=1),
    )
    found = analysis.search_formula(data[["x"]], data["car"], settings=small, seed=seed).formula
    line, fit = (analysis.fit_formula(f, data, "car", cov="classical") for f in ("a + b*x", found))
    return {
        "paper's J": analysis.j_test(line, fit).pvalue,
        "paper's F": analysis.cleveland_devlin_test(line, fit).pvalue,
    }


def reset(events: pd.DataFrame, _seed: int) -> dict[str, float]:
    line = analysis.fit_formula("a + b*x", winsorised(events), "car", cov="HC3")
    return {"RESET": analysis.reset_test(line).pvalue}


TESTS: dict[str, Callable[[pd.DataFrame, int], dict[str, float]]] = {
    "headline": partial(valid, "auto"),
    "split": partial(valid, "split"),
    "paper": paper,
    "arctan": true_arctan,
    "reset": reset,
}


def rejections(design: Design, tests: list[str], samples: int) -> dict[str, float]:
    """Percent of samples."""

    def pvalues(seed: int) -> dict[str, float]:
        events = design(np.random.default_rng([7, seed]))
        return {name: p for test in tests for name, p in TESTS[test](events, seed).items()}

    return dict(100 * (pd.DataFrame(map(pvalues, range(samples))) <= 0.05).mean())


def level(pool: Pool, tests: list[str], samples: int, only: str) -> Iterator[dict[str, Any]]:
    designs: list[tuple[int, str, Design]] = [
        (rows, errors, partial(pool.cross_section, rows, errors))
        for rows in (75, 200, 5000)
        for errors in ERRORS
    ]
    designs += [(n, flaw, partial(pool.flawed, n, flaw)) for n in (200, 5000) for flaw in FLAWS]
    for firms, dates, shared in ((125, 40, False), (125, 40, True), (20, 10, False)):
        name = f"{firms} firms, {dates} dates, {'shared' if shared else 'separate'} shocks"
        designs.append((firms * dates, name, partial(pool.panel, firms, dates, shared)))
    for rows, errors, design in designs:
        if only in f"{rows} {errors}":
            yield {"rows": rows, "errors": errors} | rejections(design, tests, samples)


def power(pool: Pool, samples: int, only: str) -> Iterator[dict[str, Any]]:
    def curved(rows: int, shape: str, height: float, rng: np.random.Generator) -> pd.DataFrame:
        events = pool.cross_section(rows, "real, random signs", rng)
        x = events["surprise"]
        return events.assign(car=events["car"] - SLOPE * x + height * SHAPES[shape](x))

    def above_half(height: float, rows: int, shape: str) -> float:
        return rejections(partial(curved, rows, shape, height), ["reset"], samples)["RESET"] - 50

    # On 75 rows RESET never finds the arctan in half the samples, however high it is.
    for rows, shape in [*((200, shape) for shape in SHAPES), (5000, "arctan"), (5000, "wide tanh")]:
        if only not in f"{rows} {shape}":
            continue
        height = optimize.brentq(above_half, 0.001, 2.0, (rows, shape), rtol=0.03)
        found = rejections(partial(curved, rows, shape, height), ["headline", "reset"], samples)
        ratio = (100 - found["headline"]) / (100 - found["RESET"])
        yield {"rows": rows, "shape": shape, "height": height, **found, "ratio of misses": ratio}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=Path)
    parser.add_argument("--samples", type=int, default=500)
    parser.add_argument("--tests", default="headline,split,paper", help=", ".join(TESTS))
    parser.add_argument(
        "--only", default="", help="keep the cells whose rows and name have this text"
    )
    parser.add_argument("--power", action="store_true")
    options = parser.parse_args()
    events = read_real_events(options.events).sort_values("surprise")
    residuals = analysis.fit_formula("a + b*atan(c*surprise)", events, "car").resid
    pool, tests = (
        Pool(events["surprise"].to_numpy(), residuals.to_numpy()),
        options.tests.split(","),
    )
    cells = []
    for cell in (
        power(pool, options.samples, options.only)
        if options.power
        else level(pool, tests, options.samples, options.only)
    ):
        print(*cell.values(), sep="\t", flush=True)
        cells.append(cell)
    show(pd.DataFrame(cells))


if __name__ == "__main__":
    main()
