"""Score anyone's forecasts against what happened, compare two of them, and settle their bids."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from spancast.arrays import HOUR, MINUTE
from spancast.errors import InputError
from spancast.evaluation.against import bids_within, head_to_head, left_out, paired
from spancast.evaluation.forecast_table import ForecastTable
from spancast.evaluation.outcomes import Outcomes
from spancast.evaluation.scored import Scored, name_of
from spancast.evaluation.settlement import settlement
from spancast.evaluation.submission import Submission
from spancast.intake.delivery import Delivery
from spancast.intake.intake import Intake
from spancast.notes import Note, collected, tell
from spancast.options import ForecastOptions, ReadOptions, reject_unknown, seconds
from spancast.readings.prices import Prices
from spancast.readings.values.choice import kind_called

SITE_OPTIONS = ("kind", "coverage", "period", "delay", "intervals", "gate")
"""The options of a site that bear on scoring."""


def _names(forecasts: Any, against: Any) -> tuple[str, str]:
    """What the verdict calls the two tables. Files of one name are told apart by their folders."""
    ours, theirs = (
        Path(source).absolute() if name_of(source) else Path(f"the {which} table")
        for source, which in ((forecasts, "forecast"), (against, "other"))
    )
    if ours == theirs:
        return ours.name, f"the other {ours.name}"
    kept = next(n for n in count(1) if ours.parts[-n:] != theirs.parts[-n:])
    return Path(*ours.parts[-kept:]).as_posix(), Path(*theirs.parts[-kept:]).as_posix()


def _period(submissions: Sequence[Submission], readings: Delivery) -> str:
    """The period to score at: the shortest that holds whole steps of the readings and each table.

    It is from 5 to 60 minutes. A table whose step is over an hour is refused.
    """
    for one in submissions:
        if one.step and one.step > HOUR:
            raise InputError(
                f"{one.name} has a forecast every {one.step / HOUR:g} hours, and the longest "
                "period is 1h. If each is for the hour that it names, pass --period 1h."
            )
    steps = [one.step or HOUR for one in submissions]
    common = math.lcm(*steps, int(readings.durations.max()))
    return f"{next((size for size in (5, 10, 15, 30) if size * MINUTE % common == 0), 60)}min"


@contextmanager
def _options_named(old: str, new: str) -> Iterator[None]:
    """Rename the option in an error, for a value that is checked as one of a site's options is."""
    try:
        yield
    except InputError as fault:
        raise InputError(fault.message.replace(old, new, 1)) from None


class _Given(NamedTuple):
    """A table of forecasts with its own options, whose names begin with `prefix`."""

    prefix: str
    name: str
    source: Any
    column: str | None
    stamps: str | None
    tz: str | None

    def read(self, zone: str | None, reading: ReadOptions, coverage: float | None) -> Submission:
        """Read this table of forecasts, with its own zone and stamps where they were given.

        `zone` and `reading` are the zone and the options of the readings, which otherwise hold,
        except for --stamps. `coverage` is that of the band to score.
        """
        if self.tz and not zone:
            raise InputError(f"--{self.prefix}-tz needs the readings' zone too. Pass --tz.")
        with _options_named("--", f"--{self.prefix}-"):
            own = ReadOptions(tz=self.tz or zone, stamps=self.stamps)
        own = replace(
            own, where=reading.where, encoding=reading.encoding, date_order=reading.date_order
        )
        if reading.stamps == "end" and self.stamps is None:
            remedy = f"For {self.name}, pass --{self.prefix}-stamps."
            tell(Note("stamps-assumed", "--stamps applies to the readings only.", remedy))
        found = Submission.of(self.source, self.name, own, self.column, coverage)
        return replace(found, prefix=self.prefix)


def _settled(table: ForecastTable, outcomes: Outcomes, market: Prices, unit: str | None) -> Any:
    """Settle a table's bids at market prices, with notes on the kind and bid that were assumed."""
    if outcomes.options.kind is None:
        sentence = "The readings were settled as generation, which is sold."
        tell(Note("kind-assumed", sentence, "For what is bought, pass --kind load."))
    if len(set(table.rows["time"].tolist())) < len(table):
        sentence = "Periods with several forecasts were settled on their last one."
        remedy = "For the day-ahead bids, pass --gate with the hour at which the auction closes."
        tell(Note("last-bid-settled", sentence, remedy))
    return settlement(table.rows, outcomes, market, unit)


def score(
    forecasts: Any,
    actuals: Any,
    *,
    against: Any = None,
    prices: Any = None,
    lead: Any = "24h",
    forecast_column: str | None = None,
    forecast_stamps: str | None = None,
    forecast_tz: str | None = None,
    against_column: str | None = None,
    against_stamps: str | None = None,
    against_tz: str | None = None,
    **options: Any,
) -> Scored:
    """Score a table of forecasts against the readings. Each table is a file or a DataFrame.

    Args:
        forecasts: Anyone's forecasts, such as a backtest's table, an archive or a vendor's file.
        actuals: The readings.
        against: Other forecasts, to be compared on every period that both forecast.
        prices: A table of day-ahead and imbalance prices, or a list of them. The bids are settled
            at these prices, or the medians where there is no `bid` column.
        lead: How far ahead the forecasts of a table without issue times were made.
        forecast_column: The column of the point forecast, if its name does not tell.
        forecast_stamps: "end" if the stamps of `forecasts` name the end of each period.
        forecast_tz: The zone of those stamps, if they state none and it is not the readings'.
        against_column: As `forecast_column`, for `against`.
        against_stamps: As `forecast_stamps`, for `against`.
        against_tz: As `forecast_tz`, for `against`.
        options: `kind`, `coverage`, `period`, `delay` and `intervals`; `gate`, which keeps only the
            day-ahead forecasts of an archive; and the options for reading a file, for `actuals`.
    """
    reject_unknown(options, [*SITE_OPTIONS, *ReadOptions.names()])
    gate = ForecastOptions(horizon="through-tomorrow", gate=options.pop("gate", None)).gate
    site, reading = ForecastOptions.pick(options), ReadOptions.pick(options)
    with _options_named("--delay", "--lead"):
        ahead = seconds(ForecastOptions(delay=lead).delay)
    names = _names(forecasts, against)
    given = [
        _Given("forecast", names[0], forecasts, forecast_column, forecast_stamps, forecast_tz),
        _Given("against", names[1], against, against_column, against_stamps, against_tz),
    ]
    with collected(pass_on=True) as told:
        intake, readings, _ = Intake.first(actuals, None, site, reading)
    with collected() as notes:
        coverage = None if options.get("coverage") is None else site.coverage
        zone = readings.zone
        submissions = [one.read(zone, reading, coverage) for one in given if one.source is not None]
        for one in submissions:
            one.convert_to(intake.unit)

        def at_period_of(*chosen: Submission) -> ForecastOptions:
            period = options.get("period") or _period(chosen, readings)
            return replace(site, period=period)

        @cache
        def outcomes_for(own: ForecastOptions) -> Outcomes:
            history = (taker := deepcopy(intake)).empty_history(readings, None, own, None)
            taker.take(history, own, readings, None)
            return Outcomes(history, own)

        def table_of(one: Submission, outcomes: Outcomes) -> ForecastTable:
            table = one.aligned(outcomes, ahead, seconds(site.delay))
            return table.at_gate(outcomes, gate) if gate and "issued" in one.rows else table

        # Each table is scored and settled at its own period. Only a comparison needs a common one.
        outcomes = [outcomes_for(at_period_of(one)) for one in submissions]
        tables = list(map(table_of, submissions, outcomes))
        title = f"Scores of {names[0]}"
        result = Scored(title, intake.column, intake.unit, tables[0], outcomes[0])
        result.found, result.told = notes, told
        kind = site.kind or kind_called(intake.column)
        if prices is not None:
            market = Prices.of_market(prices, outcomes[0].clock.zone)
            traded = Outcomes(outcomes[0].history, replace(outcomes[0].options, kind=kind))
            result.more["settlement"] = _settled(tables[0], traded, market, intake.unit)
        if against is None:
            return result
        common = outcomes_for(at_period_of(*submissions))
        ours, theirs = (
            table if own is common else table_of(one, common)
            for one, table, own in zip(submissions, tables, outcomes, strict=True)
        )
        pair = paired(ours, theirs, names, common)
        result.pair = pair, common
        found = result.more["against"] = head_to_head(*pair, names, common)
        found["left_out"] = left_out(ours, theirs, pair[0].rows["time"])
        if prices is not None:
            shortest = math.gcd(*(one.period for one in outcomes))
            finest = outcomes_for(replace(site, period=f"{shortest // MINUTE}min"))
            sides = zip(tables, pair, strict=True)
            rows, other = (bids_within(*side, common, finest.period) for side in sides)
            traded = Outcomes(finest.history, replace(finest.options, kind=kind))
            bids = {"other": other.get("bid", other["median"])}
            found["settlement"] = settlement(rows, traded, market, intake.unit, bids)
    return result
