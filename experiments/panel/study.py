"""Read the downloads, build the panel, and keep the account of both."""

from erclab.analysis.samples.accounts import build_panel
from erclab.experiments.context import Context
from erclab.experiments.events.audit import audit, require_inputs
from erclab.experiments.events.dividends import checked_for_stooq, with_dividends_restored
from erclab.experiments.panel.config import FILE_OPTIONS, Config
from erclab.experiments.reading.joining import read_joined
from erclab.experiments.results import StudyResult


def run(config: Config, context: Context) -> StudyResult:
    """The whole study."""
    require_inputs(context, FILE_OPTIONS[:2])
    with context.stage("reading"):
        joined = read_joined(context.sources, FILE_OPTIONS, config.data)
        joined = with_dividends_restored(joined, config.data.as_traded)
    basis = joined.inputs["fundamentals"].layout.share_basis
    restated_shares = config.panel.restated_shares or basis == "adjusted"
    with context.stage("panel"):
        sample = build_panel(
            joined.located("fundamentals"),
            joined.kept("prices"),
            links=joined.links,
            as_traded=joined.as_traded(config.data.as_traded),
            lag_months=config.panel.lag_months,
            restated_shares=restated_shares,
            accounts_scale=config.panel.accounts_scale,
            accept_adjusted=config.data.accept_adjusted,
        )
    sample = checked_for_stooq(sample, joined)
    panel = sample.frame
    results, tables, dropped = audit(
        sample, joined, ("firm", "period_end"), ("price", "eps", "bvps")
    )
    results |= {
        "priced_rows": panel["price"].count(),
        "first_year": panel["year"].min(),
        "last_year": panel["year"].max(),
        "lag_months": config.panel.lag_months,
        "restated_shares": restated_shares,
    }
    tables["unpriced"] = panel["unpriced"].value_counts().sort_index().reset_index(name="rows")
    return StudyResult(config.study, results, tables, {"panel.csv": panel, "dropped.csv": dropped})
