"""Read the downloads, build the events, and keep the account of both."""

from dataclasses import asdict

from erclab.analysis.samples.event_settings import EventSettings
from erclab.analysis.samples.events import build_events
from erclab.analysis.samples.news import mean_returns_by_news
from erclab.experiments.context import Context
from erclab.experiments.events.audit import audit, require_inputs
from erclab.experiments.events.config import FILE_OPTIONS, Config, Data
from erclab.experiments.events.dividends import checked_for_stooq, with_dividends_restored
from erclab.experiments.events.inputs import get_usual_basis, prepare_earnings, select_market
from erclab.experiments.reading.joining import read_joined
from erclab.experiments.results import StudyResult

_SHOWN = ("firm", "date", "actual", "estimate", "forecast_date")


def run(config: Config, context: Context) -> StudyResult:
    """The whole study."""
    return events_from_files(config.data, config.events, context)


def events_from_files(data: Data, settings: EventSettings, context: Context) -> StudyResult:
    """The result of ``study=events``, for any study that starts from the downloads."""
    require_inputs(context, FILE_OPTIONS[:3])
    with context.stage("reading"):
        joined = read_joined(
            context.sources,
            FILE_OPTIONS,
            data,
            expectation=settings.expectation,
            timezone=settings.timezone,
            annual=data.annual,
        )
        joined = with_dividends_restored(joined, data.as_traded)
    earnings, settings = prepare_earnings(joined, settings)
    with context.stage("events"):
        sample = build_events(
            earnings,
            joined.kept("prices"),
            select_market(joined, data.market_series),
            settings,
            links=joined.links,
            factors=joined.kept("factors") if "factors" in joined.inputs else None,
            as_traded=joined.as_traded(data.as_traded),
            usual_basis=get_usual_basis(joined),
            accept_adjusted=data.accept_adjusted,
            price_currency=joined.inputs["prices"].layout.currency,
            column_names=joined.inputs["earnings"].columns,
        )
    if settings.scale == "price":
        sample = checked_for_stooq(sample, joined)
    events = sample.frame
    results, tables, dropped = audit(sample, joined, _SHOWN, ("surprise", "car"))
    results |= {
        "first_date": f"{events['date'].min():%Y-%m-%d}",
        "last_date": f"{events['date'].max():%Y-%m-%d}",
        "settings": asdict(sample.settings) | {"window": settings.days() or settings.window},
    }
    tables |= {"timing": sample.timing, "reaction": sample.profile}
    tables["news"] = mean_returns_by_news(events)
    files = {
        "events.csv": events,
        "dropped.csv": dropped.assign(date=dropped["date"].dt.floor("D")),
    }
    return StudyResult("events", results, tables, files)
