"""A table and a figure for a paper: the found formula against forms of your choice.

    python examples/paper_table.py [events.csv [OPTION=VALUE ...]]

Without a file it uses simulated events. It writes table.tex, table.xlsx and curve.pdf.
"""

import sys

from erclab.analysis import fit_formula, simulate_events
from erclab.experiments import journal_table, load_formula, read_events, run_study

path, *options = sys.argv[1:] or [None]
events = read_events(path).frame if path else simulate_events(4000)

result = run_study("study=returns", "tests.stability=0", "tests.windows=0", *options, data=events)
report, found, sample = result.report(), load_formula(result), result.results["sample"]
print(*report.findings, sep="\n")
if sample["split"] != "date" or "date" not in events:
    sys.exit("This script needs dated events, and enough of them to hold some out.")

# On events that the search never saw, the found formula's standard errors are as good as any.
known_on = events.get("window_end", events["date"])
rows = events[known_on >= (sample["first_held_out_end"] or sample["first_held_out"])].assign(
    surprise=lambda frame: frame["surprise"].clip(*found.limits["surprise"]),
    week=lambda frame: frame["date"].dt.to_period("W"),
)
forms = {
    "Line": "a + b*surprise",
    "Line and step": "a + b*surprise + c*sign(surprise)",
    "Arctan": "a + b*atan(c*surprise)",
    "Found formula": found,
}
fits = {
    name: fit_formula(form, rows, y="car", firm=rows.get("firm"), period="week")
    for name, form in forms.items()
}
table = journal_table(
    fits,
    caption="Abnormal returns on earnings surprises",
    sample=f"{len(rows):,} {'' if path else 'simulated '}announcements, from "
    f"{sample['first_held_out']} on. The surprise is winsorised at the earlier events' limits.",
)
table.save("table.tex")
table.save("table.xlsx")

figure = report.charts["curve"].figure()
figure.axes[0].set_ylabel("Announcement return")
figure.savefig("curve.pdf")
print("Wrote table.tex, table.xlsx and curve.pdf.")
