"""A corrupted table gives the clean table's ERC, or a refusal whose advice gives it."""

import re

import numpy as np
import pandas as pd
import pytest

from erclab.analysis import estimate_erc, simulate_events
from erclab.experiments import read_events
from erclab.primitives import InputError

ROW_COUNT = 3000


def set_values(column, value, fraction):
    def corrupt(events, generator):
        count = max(round(fraction * len(events)), 1)
        events.loc[generator.choice(events.index, count, replace=False), column] = value
        return events

    return corrupt


def multiply(column, factor, select=lambda events, generator: slice(None)):
    def corrupt(events, generator):
        events.loc[select(events, generator), column] *= factor
        return events

    return corrupt


def select_late(events, generator):
    return events["date"] > events["date"].quantile(generator.uniform(0.1, 0.9))


def select_year(events, generator):
    return events["date"].dt.year == generator.choice(events["date"].dt.year)


def select_block(events, generator):
    return events.index > generator.uniform(0.1, 0.9) * len(events)


def select_rows(events, generator):
    return generator.random(len(events)) < generator.uniform(0.25, 0.75)


def repeat(fraction, **changes):
    def corrupt(events, generator):
        copies = events.sample(frac=fraction, random_state=generator).assign(**changes)
        return pd.concat([events, copies], ignore_index=True)

    return corrupt


def change(**columns):
    return lambda events, generator: events.assign(**columns)


def remove(*columns):
    return lambda events, generator: events.drop(columns=list(columns))


def shuffle(events, generator):
    return events.sample(frac=1, random_state=generator)


def format_dates(date_format):
    return change(date=lambda events: events["date"].dt.strftime(date_format))


CORRUPTIONS = {
    "few return codes": [set_values("car", -99, 0.001)],
    "many return codes": [set_values("car", -999, 0.05), set_values("car", -66, 0.01)],
    "positive return code": [set_values("car", 9999, 0.01)],
    "rescaled return code": [set_values("car", -0.99, 0.02)],
    "returns filled with 0": [set_values("car", 0, 0.1)],
    "surprise codes": [set_values("surprise", -99, 0.03)],
    "surprise code 999": [set_values("surprise", 999, 0.08)],
    "one impossible gain": [set_values("car", 45, 0)],
    "one impossible loss": [set_values("car", -12.5, 0)],
    "infinite values": [set_values("car", np.inf, 0.01), set_values("surprise", -np.inf, 0.01)],
    "percent returns": [multiply("car", 100)],
    "percent returns with codes": [multiply("car", 100), set_values("car", -99, 0.001)],
    "basis-point returns": [multiply("car", 10_000)],
    "gross returns": [change(car=lambda events: events["car"] + 1)],
    "percent surprises": [multiply("surprise", 100)],
    "percent throughout": [multiply("surprise", 100), multiply("car", 100)],
    "late returns in percent": [multiply("car", 100, select_late), shuffle],
    "one year of returns in percent": [multiply("car", 100, select_year)],
    "appended returns in percent": [multiply("car", 100, select_block), remove("firm", "date")],
    "late surprises in percent": [multiply("surprise", 100, select_late)],
    "appended surprises in percent": [multiply("surprise", 100, select_block)],
    "copies": [repeat(1)],
    "some copies": [repeat(0.1), shuffle],
    "copies without identifiers": [repeat(1), remove("firm", "date")],
    "copies under other identifiers": [repeat(0.5, firm=lambda rows: rows["firm"] + "B")],
    "copies with other surprises": [repeat(0.5, surprise=lambda rows: rows["surprise"] * 5)],
    "second surprise column": [change(sue=lambda events: events["surprise"] * 37)],
    "second return column": [change(bhar=lambda events: events["car"] * 2)],
    "placeholder dates": [set_values("date", pd.Timestamp("1900-01-01"), 0.01)],
    "six-digit dates": [format_dates("%y%m%d")],
    "six-digit dates, year last": [format_dates("%m%d%y")],
    "quarter labels": [change(date=lambda rows: rows["date"].dt.to_period("Q").astype(str))],
    "unreadable dates": [change(date="n/k")],
    "several faults": [
        multiply("car", 100, select_late),
        multiply("surprise", 100),
        set_values("car", -999, 0.01),
        repeat(0.2),
        change(ue=1.5),
    ],
}
# No option can tell which rows to convert, so these must be corrected in the file.
UNREPAIRABLE = {
    "scattered returns in percent": [multiply("car", 100, select_rows)],
    "few returns in percent": [multiply("car", 100, lambda rows, _: rows.index % 47 == 0)],
    "few returns not in percent": [multiply("car", 100, lambda rows, _: rows.index % 11 > 0)],
    "scattered surprises in percent": [multiply("surprise", 100, select_rows)],
}


def corrupt_table(events, corruptions, seed):
    generator, events = np.random.default_rng(seed), events.copy()
    for corrupt in corruptions:
        events = corrupt(events, generator)
    return events


def read_following_advice(table):
    """Read a table. If it is refused, apply the first option offered for each problem."""
    columns, options = {}, {}
    for _ in range(2):  # the unit of a column can be judged only once it has a single one
        try:
            return read_events(table, columns, **options)
        except InputError as error:
            for problem in error.problems:
                option, value = re.search(r"data\.([\w.]+)=([\w%]+)", problem.fix).groups()
                if option.startswith("columns."):
                    columns[option.removeprefix("columns.")] = None if value == "null" else value
                else:
                    options[option] = value
    return read_events(table, columns, **options)


def estimate(events):
    return estimate_erc(events["surprise"], events["car"])


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("fault", CORRUPTIONS)
def test_erc_survives_corruption(fault, seed):
    clean = simulate_events(ROW_COUNT, seed)
    table = corrupt_table(clean, CORRUPTIONS[fault], seed)
    events = read_following_advice(table)
    expected, actual = estimate(clean), estimate(events.frame)
    assert abs(actual.estimate - expected.estimate) < expected.std_error
    assert actual.std_error == pytest.approx(expected.std_error, rel=0.15)
    assert len(events.frame) + len(events.dropped) == len(table)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("fault", UNREPAIRABLE)
def test_interleaved_units_are_refused(fault, seed):
    table = corrupt_table(simulate_events(ROW_COUNT, seed), UNREPAIRABLE[fault], seed)
    with pytest.raises(InputError, match=r"mix units.*data.mixed_units=keep"):
        read_events(table)
