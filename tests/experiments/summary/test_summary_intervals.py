"""What a summary's intervals mean, and which cells it pools."""

import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from erclab.experiments import run_study
from erclab.experiments.summary.comparison import mean_of_share_gaps

STORED = Path(__file__).parents[1] / "stored" / "version_1"


def write_cell(sweep, seed, winsorise, results, code="a" * 64):
    cell = shutil.copytree(STORED, sweep / f"{seed}_{winsorise}")
    manifest = json.loads((cell / "manifest.json").read_bytes()) | {"code_parts": {"erclab": code}}
    manifest["seed"] = manifest["config"]["seed"] = seed
    manifest["config"]["returns"]["winsorise"] = winsorise
    (cell / "manifest.json").write_text(json.dumps(manifest))
    stored_results = json.loads((cell / "results.json").read_bytes())
    (cell / "results.json").write_text(json.dumps(stored_results | results))


@pytest.mark.parametrize("seed_count", [1, 6])
def test_the_erc_leads_with_its_confidence_interval_and_is_not_tested(tmp_path, seed_count):
    for seed, (winsorise, erc) in itertools.product(range(seed_count), [(0.0, 5.5), (0.1, 6.5)]):
        results = {"erc": erc, "erc_low": erc - 2, "erc_high": erc + 3, "erc_range": [-0.01, 0.02]}
        write_cell(tmp_path, seed, winsorise, results)
    summary = run_study("study=summary", f"data.path={tmp_path}")
    assert summary.results["shown"][0] == "erc"
    assert not {"erc_low", "erc_high"} & set(summary.results["shown"])
    assert "95% confidence interval 3.50 to 8.50; returns.winsorise=0)" in summary.summary()
    assert "changes erc" not in summary.summary()
    report = summary.report()
    row = report.tables["cells"].to_frame().iloc[0]
    assert row[["erc", "95% from", "to"]].tolist() == [5.5, 3.5, 8.5]
    assert row["ERC's range of surprises"] == "-0.0100 to 0.0200"
    _, _, (bars,) = report.charts["erc_curves"].figure().axes[0].containers[0]
    assert_allclose([bar[:, 1] for bar in bars.get_segments()], [[3.5, 8.5], [4.5, 9.5]])


def test_a_change_of_code_does_not_pass_for_a_seed_or_an_option(tmp_path):
    write_cell(tmp_path, 0, 0.0, {"nonlinearity_p": 0.1})
    write_cell(tmp_path, 1, 0.0, {"nonlinearity_p": 0.9}, code="b" * 64)
    write_cell(tmp_path, 0, 0.1, {"nonlinearity_p": 0.9}, code="c" * 64)
    tables = run_study("study=summary", f"data.path={tmp_path}").tables
    assert tables["estimates"]["draws"].max() == 1
    assert "returns.winsorise" not in set(tables["effects"]["option"])


@pytest.mark.parametrize(("draw_count", "probability"), [(10, 0.3), (20, 0.1), (50, 0.03)])
def test_a_rare_difference_shared_by_all_settings_is_covered(draw_count, probability):
    coverage = 0
    for count in range(draw_count + 1):
        gaps = np.tile(np.arange(draw_count) < count, (16, 1)).astype(float)
        _, _, low, high, _ = mean_of_share_gaps(gaps)
        coverage += stats.binom.pmf(count, draw_count, probability) * (low <= probability <= high)
    assert coverage > 0.95
