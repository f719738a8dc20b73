"""Forecasts that wait for their outcome, and what the blend and calibration learn when it comes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from spancast.arrays import DAY, Columns, batches_of, grouped, join, select
from spancast.calibration.site import Calibration, learn, scores_of
from spancast.forecasting.blend import Blend
from spancast.history.history import History
from spancast.methods.recipe import Recipe
from spancast.options import ForecastOptions
from spancast.quality.flags import Flag

_WAIT_FOR_LATE_READINGS = 7 * DAY
"""A forecast whose period is still not read whole after so long is dropped."""
_RECORD_DAYS = 90
"""How long settled forecasts are kept, for scores and for the correlation of errors."""
_MOST_ROWS_AT_ONCE = 2_000
"""Outcomes that are settled in one call. More would not stay within the processor's cache."""
_LEARNED_FROM = (
    *("group", "lead", "local", "is_weekend", "difficulty", "disagreement"),
    *("knots", "edges", "limits", "actual", "score", "range", "readings"),
)


@dataclass
class TrackRecord:
    """A sample of a site's own forecasts, and all that is learned from their outcomes."""

    blend: Blend
    calibration: Calibration
    pending: Columns = field(default_factory=dict)
    """The forecasts whose outcomes are not yet known: see `IssuedForecasts.pending_rows`."""
    settled: Columns = field(default_factory=dict)
    """Recent settled forecasts: issued, time, band (lower, median, upper), actual, and the
    outcome's normal score in the calibrated forecast. It is replaced, and never changed."""
    derived: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)
    """What has been fitted to `settled` on demand. It goes when that is replaced."""

    @classmethod
    def empty(cls, groups: int) -> Self:
        """The record of a new site, for so many groups of forecasts that err alike."""
        return cls(Blend(), Calibration.neutral(groups))

    def add(self, rows: Columns) -> None:
        """Keep newly issued forecasts until their outcomes are known."""
        if len(rows["time"]):
            self.pending = join([self.pending, rows])

    def withdraw(self, issued_from: int) -> None:
        """Drop the pending forecasts that were issued from this moment on, but no rehearsal."""
        if self.pending:
            kept = (self.pending["issued"] < issued_from) | self.pending["rehearsal"]
            self.pending = select(self.pending, kept)

    def take_due(self, history: History, now: int) -> Columns:
        """Take out the pending forecasts whose periods have ended by `now` and were read whole.

        They gain the column `actual`. One whose readings have not come in a week is dropped, as
        are the oldest settled ones, whose place they will take.
        """
        if not self.pending:
            return {}
        times = self.pending["time"]
        actual = history.periods(times, worst=Flag.CAPPED).mean
        is_due = (times + history.period <= now) & ~np.isnan(actual)
        rows = select(self.pending | {"actual": actual}, is_due) if is_due.any() else {}
        self.pending = select(self.pending, ~is_due & (times > now - _WAIT_FOR_LATE_READINGS))
        if rows and (kept := self.settled):
            # Rows are settled nearly in order of time, so the old ones stand at the front.
            recent = np.append(kept["time"] >= now - _RECORD_DAYS * DAY, True).argmax()
            self.settled = {name: column[recent:] for name, column in kept.items()}
        return rows

    def keep(self, rows: Columns) -> None:
        """Add scored forecasts to the record, other than practice ones."""
        added = {name: rows[name] for name in ("issued", "time", "band", "actual", "score")}
        self.settled, self.derived = join([self.settled, select(added, ~rows["rehearsal"])]), {}


@dataclass
class Knowledge:
    """A site's history and its method, with all that has been learned from them."""

    options: ForecastOptions
    history: History
    recipe: Recipe
    track: TrackRecord


def settle(sites: Sequence[tuple[Knowledge, int]]) -> None:
    """Score each site's forecasts that are due by its moment, and teach its blend and calibration.

    Flagged periods and certain ones, such as nights, are recorded but not learned from. A method
    that is not calibrated learns nothing. Sites that are alike go through the arithmetic together.
    """
    due, lessons = [], []
    for site, now in sites:
        if site.recipe.calibration:
            # Once a day the blend also looks for new outside experts, and checks their units.
            site.track.blend.review(site.history.usual, site.options, now)
        if rows := site.track.take_due(site.history, now):
            # Forecasts are made, and so are learned from, without any planned switching of load.
            # The record that users see keeps what the meter read.
            rows["read"] = rows["actual"]
            if site.history.is_shifted:
                rows["actual"] = site.history.usual.periods(rows["time"], Flag.CAPPED).mean
            due.append((site, rows))
    for alike, stacked in _batches(due, ("knots", "factors", "actual", "limits", "group", "lead")):
        scores = scores_of([site.track.calibration for site, _ in alike], stacked)
        for (site, rows), raw, calibrated in zip(alike, *scores, strict=True):
            shown = {"actual": rows["read"], "score": calibrated.astype(np.float32)}
            site.track.keep(rows | shown)
            site.track.blend.learn_outages(rows)
            if site.recipe.calibration and (sound := _sound(site, rows | {"score": raw})):
                site.track.blend.learn(sound, site.history.usual, site.options)
                lessons.append((site, sound))
    for alike, stacked in _batches(lessons, _LEARNED_FROM):
        first = alike[0][0]
        if first.history.generates:  # an idle plant rests at zero, above the floor of its own draw
            stacked["limits"] = np.maximum(stacked["limits"], 0)
        calibrations = [site.track.calibration for site, _ in alike]
        assert first.recipe.calibration
        learn(calibrations, stacked, first.options.coverage, first.recipe.calibration)


def _sound(site: Knowledge, rows: Columns) -> Columns:
    """The scored forecasts that are worth learning from, with all that calibration needs of them.

    An outage is no error of the model's, and a night is no success.
    """
    history = site.history.usual
    readings = history.periods(rows["time"])  # NaN if any is missing or has a flag
    rows["local"] = history.clock.local(rows["time"] + history.period // 2)
    rows["is_weekend"] = site.recipe.is_weekend(rows["local"] // DAY)
    if "range" in rows:
        rows["readings"] = np.stack(readings.interval(site.options.intervals), axis=-1)
    is_sound = ~np.isnan(readings.low + rows["score"])
    return rows if is_sound.all() else select(rows, is_sound) if is_sound.any() else {}


def _batches(
    sites: list[tuple[Knowledge, Columns]], names: Sequence[str]
) -> Iterator[tuple[Sequence[tuple[Knowledge, Columns]], Columns]]:
    """Sites with the same method, coverage and number of rows, and the named columns stacked."""

    def likeness(pair: tuple[Knowledge, Columns]) -> tuple[object, ...]:
        site, rows = pair
        return type(site.recipe), site.options.coverage, len(rows["time"]), "range" in rows

    for alike in grouped(sites, likeness).values():
        for batch in batches_of(alike, _MOST_ROWS_AT_ONCE // len(alike[0][1]["time"])):
            present = (name for name in names if name in batch[0][1])
            yield batch, {name: np.array([rows[name] for _, rows in batch]) for name in present}
