"""Forecasts that wait for their outcome, and what the blend and calibration learn when it comes."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from spancast.arrays import DAY, Columns, FloatArray, IntArray, join, select
from spancast.calibration.calibrator import (
    CalibrationSettings,
    Calibrator,
    CoverageControl,
    softly_covered,
)
from spancast.calibration.knots import score_of
from spancast.calibration.spread import Conditions, SpreadModel, rescaled
from spancast.forecasting.blend import Blend
from spancast.history.history import History
from spancast.options import ForecastOptions
from spancast.quality.flags import Flag

_WAIT_FOR_LATE_READINGS = 7 * DAY
_RECORD_DAYS = 90
_THURSDAY, _SATURDAY = 3, 5


def conditions_of(
    history: History,
    options: ForecastOptions,
    settings: CalibrationSettings | None,
    starts: IntArray,
    group: IntArray,
    lead: IntArray,
    spread_inputs: FloatArray,
) -> Conditions:
    """`spread_inputs` has each cell's difficulty and disagreement on its last axis."""
    local = history.clock.local(starts + history.period // 2)
    weekend = (local // DAY + _THURSDAY) % 7 >= _SATURDAY
    day_off = weekend * float(options.site_kind.follows_local_clock)
    strength = (
        np.minimum(lead / (settings.fade_in_days * DAY), 1) ** 2
        if settings and settings.fade_in_days
        else 1
    )
    return Conditions(
        group, lead, local, day_off, spread_inputs[..., 0], spread_inputs[..., 1], strength
    )


@dataclass
class TrackRecord:
    blend: Blend
    spread: SpreadModel
    calibrator: Calibrator
    range_stretch: CoverageControl
    pending: Columns = field(default_factory=dict)
    settled: Columns = field(default_factory=dict)
    """Recent settled forecasts: issued, time, band (lower, median, upper), actual, score."""

    @classmethod
    def empty(cls, groups: int) -> Self:
        calibration = (
            SpreadModel.neutral(groups),
            Calibrator.neutral(groups),
            CoverageControl.none(groups),
        )
        return cls(Blend(), *calibration)

    def add(self, rows: Columns) -> None:
        self.pending = join([self.pending, rows])

    def withdraw(self, issued_from: int) -> None:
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
        """Learn from every forecast whose period has ended by `now` and was read whole."""
        if settings:
            self.blend.review(history, options, now)
        if not self.pending:
            return
        times = self.pending["time"]
        known = times + history.period <= now
        actual = history.periods(times[known], Flag.CAPPED).mean
        known[np.flatnonzero(known)] = whole = ~np.isnan(actual)
        rows = select(self.pending, known)
        self.pending = select(self.pending, ~known & (times > now - _WAIT_FOR_LATE_READINGS))
        if not known.any():
            return
        rows["actual"] = actual[whole]
        scores = score_of(rescaled(rows["knots"], rows["factors"]), rows["actual"])
        is_certain = rows["limits"][:, 0] >= rows["limits"][:, 1]
        rows["score"] = np.where(is_certain, np.nan, scores)
        self._record(rows, now)
        # An outage is no error of the model's, and a night is no success.
        sound = ~np.isnan(history.periods(rows["time"], Flag.OK).low) & ~is_certain
        if settings and sound.any():
            self._learn(select(rows, sound), history, options, settings)

    def _learn(
        self,
        rows: Columns,
        history: History,
        options: ForecastOptions,
        settings: CalibrationSettings,
    ) -> None:
        scores, actual = rows["score"], rows["actual"]
        if (issued := ~rows["rehearsal"]).any():
            self.blend.learn(select(rows, issued), actual[issued], history, options)
        cells = (rows[name] for name in ("time", "group", "lead", "spread_inputs"))
        conditions = conditions_of(history, options, settings, *cells)
        # An idle plant rests at zero, though its own draw may put the floor a little lower.
        lowest = 0 if options.site_kind.generates else -np.inf
        self.spread.learn(conditions, rows["knots"], np.maximum(rows["limits"], lowest), actual)
        covered = softly_covered(scores, scores, *rows["edges"].T)
        in_range = None
        if "range" in rows:
            ranges = history.periods(rows["time"]).interval(options.intervals)
            in_range = softly_covered(*ranges, *rows["range"].T)
        for group in np.unique(rows["group"]):
            own = rows["group"] == group
            lead = rows["lead"][own]
            self.calibrator.learn_shape(group, lead, scores[own], settings)
            self.calibrator.stretch.learn(group, lead, covered[own], options.coverage, settings)
            if in_range is not None:
                self.range_stretch.learn(group, lead, in_range[own], options.coverage, settings)

    def _record(self, rows: Columns, now: int) -> None:
        nominal = self.calibrator.nominal_scores(rows["score"], rows["group"], rows["lead"])
        settled = {name: rows[name] for name in ("issued", "time", "band", "actual")}
        settled["score"] = nominal.astype(np.float32)
        if self.settled:
            # Rows are settled nearly in order of time, so the old ones stand at the front.
            recent = np.append(self.settled["time"] >= now - _RECORD_DAYS * DAY, True).argmax()
            self.settled = {name: column[recent:] for name, column in self.settled.items()}
        self.settled = join([self.settled, select(settled, ~rows["rehearsal"])])
