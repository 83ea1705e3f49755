"""Does an operator of your own help? Sweep with and without it, and score both on later events.

    python examples/own_operator.py [events.csv [OPTION=VALUE ...]]

The events need dates; without a file they are simulated. It writes early.csv and operator_sweep/.
"""

import sys

from erclab.analysis import simulate_events
from erclab.experiments import apply_formula, load_study, read_events, run_sweep

SOFT = "soft(u) = u/(1 + abs(u))"

path, *options = sys.argv[1:] or [None]
events = read_events(path).frame if path else simulate_events(4000)
known_on = events.get("window_end", events["date"])
is_late = known_on > known_on.quantile(0.7)
early, late = events[~is_late], events[is_late]
early.to_csv("early.csv", index=False)

cells = run_sweep(
    "data.path=early.csv",
    f"gp.operators=[add,mul],[add,mul,{SOFT}]",
    "returns.holdout=0",  # the later events are held out already
    "tests.stability=0",
    "out=operator_sweep",
    *options,
)
for cell in cells:
    study = load_study(cell)
    residuals = apply_formula(study, late)["residual"]  # it clips to the early events' limits
    r2 = 1 - (residuals**2).sum() / ((late["car"] - early["car"].mean()) ** 2).sum()
    operators = study.results["search"]["settings"]["operators"]
    print(f"R-squared {r2:.4f} on later events: {study.results['form']}, from {operators}")
