import json
import sys
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

from erclab.experiments.command import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

REFERENCE = Path(__file__).parent / "reference"
REAL_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture
def erclab(monkeypatch, capsys):
    """Runs the command, and gives what it printed; or its message, if it failed."""

    monkeypatch.setattr(sys, "path", sys.path.copy())

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["erclab", *arguments])
        if not fails:
            main()
            return capsys.readouterr().out
        with pytest.raises(SystemExit) as stop:
            main()
        assert stop.value.code.startswith("erclab: ")
        return stop.value.code

    return run


@pytest.fixture(scope="session")
def reference():
    """Reads a file of tests/reference by name."""

    def read(name, **options):
        path = REFERENCE / name
        is_json = path.suffix == ".json"
        return json.loads(path.read_text()) if is_json else pd.read_csv(path, **options)

    return read


@pytest.fixture(scope="session")
def samples(reference):
    panel = reference("panel.csv")
    unbalanced = panel[panel["in_unbalanced"] == 1]
    return {"panel": panel, "unbalanced": unbalanced, "one_firm": reference("one_firm.csv")}


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA.is_dir():
        pytest.skip("needs real data, whose licence does not allow shipping it")
    return REAL_DATA


@pytest.fixture(scope="session")
def real_events(real_data):
    events = pd.read_csv(real_data / "events" / "events_with_car.csv.gz", keep_default_na=False)
    return pd.DataFrame(
        {
            "firm": events["ticker"],
            "date": events["date"],
            "surprise": (events["actual"] - events["estimate"]) / events["price_m2"],
            "car": events["car_m1_p1"],
        }
    )
