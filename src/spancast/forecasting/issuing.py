"""From a recipe's draft to calibrated forecasts, as rows for the user and the track record."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from spancast.arrays import BoolArray, Columns, FloatArray, IntArray, select
from spancast.calibration.calibrator import band_score
from spancast.calibration.distribution import Distribution
from spancast.calibration.knots import MEDIAN, NORMAL, SCORES, value_at
from spancast.calibration.spread import rescaled
from spancast.forecasting.blend import Blended
from spancast.forecasting.feed_errors import weather_spread
from spancast.forecasting.night import only_dark_between
from spancast.forecasting.track_record import TrackRecord, conditions_of
from spancast.history.history import History
from spancast.history.within_reading import shift_and_spread
from spancast.methods.recipe import Issues, Recipe
from spancast.options import ForecastOptions
from spancast.readings.cells.names import listed

_DIGITS = 7


@lru_cache(maxsize=16)
def _scores(coverage: float, quantiles: tuple[float, ...]) -> FloatArray:
    """The normal scores of lower, median, upper and each quantile."""
    edge = band_score(coverage)
    return np.round([-edge, 0, edge, *map(NORMAL.inv_cdf, quantiles)], 9)


def meaningful_decimals(history: History) -> int:
    return _DIGITS - math.ceil(float(np.log10(max(map(abs, history.envelope)))))


@dataclass
class IssuedForecasts:
    """Calibrated forecasts: `n` issues by `h` periods."""

    issues: Issues
    history: History
    options: ForecastOptions
    distribution: Distribution
    source: IntArray
    range_band: FloatArray | None
    """Calibrated, but not yet cut to the limits."""
    calibrated: bool
    blended: Blended
    """Before any calibration."""
    spread_inputs: FloatArray
    """(n, h, 2) Each cell's difficulty and disagreement."""
    factors: FloatArray
    """By which the spread model widened each cell."""

    @cached_property
    def _raw_scores(self) -> FloatArray:
        return self.distribution.raw_scores(_scores(self.options.coverage, self.options.quantiles))

    @cached_property
    def _band(self) -> FloatArray:
        """Lower, median and upper, then each quantile."""
        if not self.calibrated and self.range_band is not None:
            lower, upper = self.range_band[..., 0], self.range_band[..., 1]
            return self.distribution.limited(np.stack([lower, (lower + upper) / 2, upper], -1))
        return value_at(self.distribution.knots, self._raw_scores)

    @cached_property
    def _rounded_band(self) -> FloatArray:
        return self.rounded(self._band)

    def rounded(self, values: FloatArray) -> FloatArray:
        """Without digits that mean nothing, and within the limits."""
        return self.distribution.limited(values.round(meaningful_decimals(self.history)))

    def _stamps(self, cells: BoolArray) -> Columns:
        issued = np.repeat(self.issues.issued, cells.sum(axis=1))
        return {"issued": issued, "time": self.issues.targets[cells]}

    def table_rows(self, cells: BoolArray, delay: int) -> Columns:
        """The columns of the forecast table. `source` is a place in the recipe's `sources`."""
        values = self._rounded_band[cells].T
        rows = self._stamps(cells) | dict(zip(("lower", "median", "upper"), values, strict=False))
        if self.range_band is not None:
            ranges = self.rounded(_around(self.range_band, self._band))
            rows["range_lower"], rows["range_upper"] = ranges[cells].T
        names = (f"q{level:g}" for level in self.options.quantiles)
        rows |= dict(zip(names, values[3:], strict=True))
        expected = self.history.known_by(self.issues.issued - delay)
        latest = self.issues.latest
        stale = (self.history.start < latest) & (latest <= expected - self.history.period)
        for at in np.flatnonzero(stale) if self.options.site_kind.clear_sky else ():
            stale[at] = not only_dark_between(self.history, self.options, latest[at], expected[at])
        rows["source"], rows["stale"] = self.source[cells], np.repeat(stale, cells.sum(axis=1))
        return rows

    def expectation_rows(self, cells: BoolArray) -> Columns:
        """The columns `mean` and, with a threshold, `above`."""
        spread, threshold = self.distribution, self.options.threshold
        mean = spread.mean() if self.calibrated else self._band[..., 1]
        rows = {"mean": self.rounded(mean[..., None])[cells][:, 0]}
        return (
            rows if threshold is None else rows | {"above": spread.above(threshold)[cells].round(4)}
        )

    def missing_ahead(self) -> str | None:
        """What the first issue lacked of the weather and known-ahead columns, as a sentence."""
        history, times = self.history, self.issues.targets[0]
        if not history.ahead_names:
            return None
        missing = np.isnan(history.ahead(times + history.period // 2, self.issues.issued[0]))
        if not (lacking := times[missing.any(axis=1)]).size:
            return None
        names = [history.ahead_names[at] for at in np.flatnonzero(missing.any(axis=0))]
        return (
            f"There is no {listed(names)} for {len(lacking)} of the {len(times)} periods, the "
            f"first at {history.clock.text(lacking[0])}."
        )

    def pending_rows(self, cells: BoolArray, rehearsal: bool = False) -> Columns:
        spread = self.distribution
        columns: Columns = {"group": spread.group, "lead": spread.lead, **self.blended.evidence}
        columns |= {
            "knots": self.blended.knots,
            "factors": self.factors,
            "spread_inputs": self.spread_inputs,
        }
        columns["limits"] = np.stack([spread.floor, spread.ceiling], axis=-1)
        columns["edges"], columns["band"] = self._raw_scores[..., :3:2], self._rounded_band[..., :3]
        columns["rehearsal"] = np.full(cells.shape, rehearsal)
        if self.range_band is not None:
            columns["range"] = _around(self.range_band, self._band)
        flat = {name: one.reshape(cells.size, *one.shape[2:]) for name, one in columns.items()}
        return self._stamps(cells) | select(flat, cells)


def _around(range_band: FloatArray, band: FloatArray) -> FloatArray:
    """Single readings spread more than their mean, so their band holds the mean's."""
    lower, upper = range_band[..., 0], range_band[..., 1]
    return np.stack([np.minimum(lower, band[..., 0]), np.maximum(upper, band[..., 2])], -1)


def _widened(knots: FloatArray, spread: FloatArray) -> FloatArray:
    """With an independent normal error added: distances from the median add in quadrature."""
    median = knots[..., MEDIAN, None]
    wider = median + np.sign(SCORES) * np.hypot(knots - median, spread[..., None] * SCORES)
    return np.where(spread[..., None] > 0, wider, knots)


def issue(
    recipe: Recipe, history: History, options: ForecastOptions, track: TrackRecord, issues: Issues
) -> IssuedForecasts:
    issues.skipped = track.blend.skipped()
    draft = recipe.forecast(history, options, issues)
    lead = issues.targets + (history.period - issues.latest[:, None])
    group = 2 * draft.source.astype(np.int64) + draft.at_limit
    ceiling = np.minimum(draft.ceiling, history.cap(issues.targets, issues.issued[:, None]))
    floor = np.minimum(draft.floor, ceiling)
    blended = track.blend.combine(draft, history, options, issues, lead)
    spread_inputs = np.stack(
        [track.spread.difficulty(blended.knots, group), blended.disagreement], -1
    )
    conditions = conditions_of(
        history, options, recipe.calibration, issues.targets, group, lead, spread_inputs
    )
    factors = track.spread.factors(conditions)
    if (spread := weather_spread(recipe, history, options, issues, draft)) is not None:
        blended.knots = _widened(blended.knots, spread / factors)
    knots = rescaled(blended.knots, factors)
    if hidden := shift_and_spread(history, issues.known_until, issues.targets):
        # No reading shows this part, so calibration, which learns from `blended`, leaves it alone.
        knots = _widened(knots, hidden[1]) + hidden[0][..., None]
    distribution = Distribution(knots, group, lead, floor, ceiling, track.calibrator)
    band = draft.range_band
    if band is not None:
        band = band + blended.shift[..., None]
        middle = (band[..., :1] + band[..., 1:]) / 2
        band = middle + track.range_stretch.factor(group, lead)[..., None] * (band - middle)
    origin = draft.source, band, bool(recipe.calibration)
    return IssuedForecasts(
        issues, history, options, distribution, *origin, blended, spread_inputs, factors
    )
