"""What a log and a terminal get while a study works."""

import io
import itertools
import sys

import numba

from erclab.experiments import progress, run_study


def test_a_log_gets_a_few_plain_lines_with_the_time_left(capsys, monkeypatch):
    monkeypatch.setattr(progress.time, "monotonic", itertools.count().__next__)  # a second a unit
    with progress.counting("search", 3700, 100, is_shown=True) as update:
        for _ in range(3600):
            update()
    lines = capsys.readouterr().err.split("\n")
    assert lines[0] == "search: 110 of 3700 in 00:10, about 59:50 left"
    assert lines[-2:] == ["search: 3700 of 3700 in 1:00:00", ""]
    assert len(lines) < 15


def test_a_study_s_log_has_no_carriage_returns(capsys):
    quick = "simulation.replications=2", "gp.runs=1", "gp.generations=2", "gp.population=30"
    run_study("study=simulation", *quick, progress=True)
    said = capsys.readouterr().err
    assert "2 of 2" in said
    assert "\r" not in said


def test_the_compiling_notice_has_a_line_to_itself_on_a_terminal(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", Terminal())
    with progress.explaining_waits(True), progress.counting("search", 2, 0, True) as update:
        numba.njit(lambda: 1)()
        update()
    first, second, _ = sys.stderr.getvalue().split("\n")
    *_, bar, blanks, notice = first.split("\r")
    assert (bar[:7], blanks) == ("search:", " " * len(bar))
    assert notice.startswith("Compiling")
    assert "1/2" in second
