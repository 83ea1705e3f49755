"""Add each firm's ERC and cost of equity to your own panel, and save it for Stata.

    python examples/firm_ercs_to_stata.py [panel.dta [OPTION=VALUE ...]]

The panel is a Stata or CSV file; without one, it is simulated. It writes panel_with_ercs.dta.
That keeps a Stata panel's values and variable labels. To keep its value labels and display formats
too, merge the study's firm_ercs.dta in Stata instead.
"""

import sys

import pandas as pd

from erclab.analysis import simulate_panel
from erclab.experiments import run_study

path, *options = sys.argv[1:] or [None]
labels = None  # only a Stata file has them
if path is None:
    panel = simulate_panel(1000, 2)
elif path.endswith(".dta"):
    # As Stata holds them: pandas would number labelled codes afresh, and save dates as times.
    with pd.read_stata(path, iterator=True) as file:
        panel = file.read(convert_categoricals=False, convert_dates=False)
        labels = file.variable_labels()
    options.append(f"data.path={path}")
else:  # the ticker NA is a firm
    panel = pd.read_csv(path, keep_default_na=False, na_values=[""])

result = run_study("study=levels", "levels.compare=[]", *options, data=None if labels else panel)
print(result.summary())

# `identifiers` has the rows of `firms`, with the panel's own names and types for firm and year.
keys, firms = result.tables["identifiers"], result.tables["firms"]
ercs = keys.join(firms[["k", "cost_of_equity"]].add_prefix("erc_"))
merged = panel.merge(ercs, how="left", on=list(keys), validate="many_to_one")
merged.to_stata("panel_with_ercs.dta", write_index=False, version=118, variable_labels=labels)
print(f"panel_with_ercs.dta has an ERC for {merged['erc_k'].count():,} of {len(merged):,} rows.")
