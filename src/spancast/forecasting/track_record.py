"""Forecasts that wait for their outcome, and what the blend and calibration learn when it comes."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from spancast.arrays import DAY, Columns, join, select
from spancast.calibration.calibrator import CalibrationSettings
from spancast.calibration.site import Calibration, raw_scores_of
from spancast.calibration.spread import Conditions
from spancast.forecasting.blend import Blend
from spancast.history.history import History
from spancast.options import ForecastOptions
from spancast.quality.flags import Flag

_WAIT_FOR_LATE_READINGS = 7 * DAY
"""A forecast whose period is still not read whole after so long is dropped."""
_RECORD_DAYS = 90
"""How long settled forecasts are kept, for scores and for the correlation of errors."""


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
        """The record of a site that has issued nothing, for so many groups of forecasts that err
        alike."""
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

    def settle(
        self,
        history: History,
        options: ForecastOptions,
        settings: CalibrationSettings | None,
        now: int,
    ) -> None:
        """Score each waiting forecast whose period has ended by `now` and was read whole, and learn
        from it.

        Flagged periods and certain ones, such as nights, are recorded but not learned from. A
        forecast whose readings have not come in a week is dropped. Without `settings` nothing is
        learned, as the method is not calibrated.
        """
        if settings:
            # Once a day the blend also looks for new outside experts, and checks their units.
            self.blend.review(history.usual, options, now)
        if not self.pending:
            return
        times = self.pending["time"]
        known = times + history.period <= now
        actual = history.periods(times[known], worst=Flag.CAPPED).mean
        known[np.flatnonzero(known)] = whole = ~np.isnan(actual)
        rows = select(self.pending, known)
        self.pending = select(self.pending, ~known & (times > now - _WAIT_FOR_LATE_READINGS))
        if not known.any():
            return
        # Forecasts are made, and so are learned from, without any planned switching of load. The
        # record that users see keeps what the meter read.
        read, history = actual[whole], history.usual
        rows["actual"] = history.periods(rows["time"], worst=Flag.CAPPED).mean
        is_certain = rows["limits"][:, 0] >= rows["limits"][:, 1]
        rows["score"] = np.where(is_certain, np.nan, raw_scores_of(rows))
        self._keep(rows | {"actual": read}, now)
        # An outage is no error of the model's, and a night is no success. A period's `low` is NaN
        # if any of its readings is missing or has a flag.
        sound = ~np.isnan(history.periods(rows["time"], worst=Flag.OK).low) & ~is_certain
        if settings and sound.any():
            self._learn(select(rows, sound), history, options, settings)

    def _learn(
        self,
        rows: Columns,
        history: History,
        options: ForecastOptions,
        settings: CalibrationSettings,
    ) -> None:
        """Teach the blend and the calibration one day's sound outcomes."""
        self.blend.learn(rows, history, options)
        conditions = Conditions(
            rows["group"],
            rows["lead"],
            history.clock.local(rows["time"] + history.period // 2),
            rows["difficulty"],
            rows["disagreement"],
            options.site_kind.follows_local_clock,
            settings.fade_in_days,
        )
        if history.generates:  # an idle plant rests at zero, though its own draw lowers the floor
            rows = rows | {"limits": np.maximum(rows["limits"], 0)}
        ranges = None
        if "range" in rows:
            ranges = history.periods(rows["time"]).interval(options.intervals)
        self.calibration.learn(rows, conditions, ranges, options.coverage, settings)

    def _keep(self, rows: Columns, now: int) -> None:
        """Add newly scored forecasts to the record, and drop those older than `_RECORD_DAYS`.

        Each outcome's normal score is converted from the raw forecast to the calibrated one.
        Practice forecasts are left out.
        """
        calibrator = self.calibration.calibrator
        scores = calibrator.calibrated_scores(rows["score"], rows["group"], rows["lead"])
        added = {name: rows[name] for name in ("issued", "time", "band", "actual")}
        added["score"] = scores.astype(np.float32)
        if kept := self.settled:
            # Rows are settled nearly in order of time, so the old ones stand at the front.
            recent = np.append(kept["time"] >= now - _RECORD_DAYS * DAY, True).argmax()
            kept = {name: column[recent:] for name, column in kept.items()}
        self.settled, self.derived = join([kept, select(added, ~rows["rehearsal"])]), {}
