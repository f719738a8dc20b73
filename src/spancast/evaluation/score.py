"""Score anyone's forecasts against what happened."""

import math
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from spancast.arrays import HOUR, MINUTE
from spancast.errors import InputError
from spancast.evaluation.against import head_to_head
from spancast.evaluation.forecast_table import ForecastTable
from spancast.evaluation.outcomes import Outcomes
from spancast.evaluation.scored import Scored
from spancast.evaluation.submission import Submission
from spancast.intake.grid import zone_of_readings
from spancast.intake.intake import Intake
from spancast.options import ForecastOptions, ReadOptions, reject_unknown, seconds
from spancast.readings.series import Readings

_SITE_OPTIONS = ("kind", "coverage", "period", "delay", "intervals")
_ODD_RATIO = 3


@dataclass(repr=False)
class _ScoredSubmission(Scored):
    more: dict[str, Any]

    def _more_scores(self) -> dict[str, Any]:
        return self.more


def _names(forecasts: Any, against: Any) -> tuple[str, str]:
    """Files of the same name are told apart by their folders."""
    ours, theirs = (
        Path(source).absolute() if isinstance(source, str | Path) else Path(f"the {which} table")
        for source, which in ((forecasts, "forecast"), (against, "other"))
    )
    if ours == theirs:
        return ours.name, f"the other {ours.name}"
    kept = next(n for n in count(1) if ours.parts[-n:] != theirs.parts[-n:])
    return Path(*ours.parts[-kept:]).as_posix(), Path(*theirs.parts[-kept:]).as_posix()


def _period(submissions: list[Submission], readings: Readings) -> str:
    for one in submissions:
        if one.step and one.step > HOUR:
            raise InputError(
                f"{one.name} has a forecast every {one.step / HOUR:g} hours, and the longest "
                "period is 1h. If each is for the hour that it names, pass --period 1h."
            )
    steps = [one.step or HOUR for one in submissions]
    common = math.lcm(*steps, int(readings.durations.max()))
    return f"{next((size for size in (5, 10, 15, 30) if size * MINUTE % common == 0), 60)}min"


def _odd_size(table: ForecastTable, outcomes: Outcomes) -> float | None:
    """The forecasts' size over the outcomes', if so far from 1 that the units must differ."""
    sizes = [
        (
            abs(chunk.rows["median"]).sum(),
            abs(outcomes.mean[outcomes.place(chunk.rows["time"])]).sum(),
        )
        for _, chunk in table.scored_chunks(outcomes)
    ]
    forecast, actual = (sum(size[side] for size in sizes) for side in (0, 1))
    if not forecast or not actual or 1 / _ODD_RATIO < forecast / actual < _ODD_RATIO:
        return None
    return float(forecast / actual)


def score(
    forecasts: Any,
    actuals: Any,
    *,
    against: Any = None,
    lead: Any = "24h",
    forecast_column: str | None = None,
    forecast_stamps: str | None = None,
    **options: Any,
) -> Scored:
    """Score a table of forecasts, and compare it with another. Each is a file or a DataFrame.

    `lead` is how far ahead forecasts without an `issued` column were made. The other options are
    those of the command; the ones for reading a file apply to `actuals`.
    """
    reject_unknown(options, [*_SITE_OPTIONS, *ReadOptions.names()])
    site, reading = ForecastOptions.pick(options), ReadOptions.pick(options)
    try:
        ahead = seconds(ForecastOptions(delay=lead).delay)
    except InputError as fault:
        raise InputError(fault.message.replace("--delay", "--lead", 1)) from None
    intake, readings, _ = Intake.first(actuals, None, site, reading)
    own_reading = ReadOptions(
        tz=zone_of_readings(readings),
        stamps=forecast_stamps,
        where=reading.where,
        encoding=reading.encoding,
        date_order=reading.date_order,
    )
    notes: list[str] = []
    coverage = None if options.get("coverage") is None else site.coverage
    names = _names(forecasts, against)
    submissions = [
        Submission.read(forecasts, names[0], own_reading, forecast_column, coverage, notes)
    ]
    if against is not None:
        submissions.append(Submission.read(against, names[1], own_reading, None, coverage, notes))
    if reading.stamps == "end" and forecast_stamps is None:
        notes.append(
            "--stamps applies to the readings only. For the forecasts, pass --forecast-stamps."
        )
    if options.get("period") is None:
        site = ForecastOptions.pick(options | {"period": _period(submissions, readings)})
    history = intake.empty_history(readings, None, site, None)
    intake.take(history, site, readings, None)
    outcomes = Outcomes(history, site)

    for one in submissions:
        one.convert_to(intake.unit, notes)
    tables = [one.aligned(outcomes, ahead, seconds(site.delay), notes) for one in submissions]
    odd_sizes = {}
    for one, own in zip(submissions, tables, strict=True):
        if ratio := _odd_size(own, outcomes):
            odd_sizes[one.name] = ratio
        if "issued" not in one.rows:
            notes.append(
                f"{one.name} has no issue times, so it was taken as made {ahead / HOUR:g} h ahead. "
                "If not, pass --lead."
            )
    more: dict[str, Any] = {"notes": notes, "odd_sizes": odd_sizes}
    if against is not None:
        by_issue = all("issued" in one.rows for one in submissions)
        more["against"] = head_to_head(tables[0], tables[1], names, by_issue, outcomes)
    title = f"Scores of {submissions[0].name}"
    return _ScoredSubmission(title, intake.column, intake.unit, tables[0], outcomes, more)
