"""The steps of one forecast: the method's draft, the blend, the calibration and the site's limits.

`issue` takes many sites through them together, and changes none of its arguments.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from spancast.arrays import (
    DAY,
    BoolArray,
    Columns,
    FloatArray,
    IntArray,
    batches_of,
    grouped,
    select,
)
from spancast.calibration.calibrator import CalibrationSettings
from spancast.calibration.distribution import Distribution
from spancast.calibration.knots import MEDIAN, NORMAL, band_score
from spancast.calibration.site import Calibrated, RawForecasts, calibrate
from spancast.forecasting.blend import Blended
from spancast.forecasting.limits import (
    changes_forecasts,
    only_dark_between,
    physical_limits,
    under_curtailment,
    under_plans,
)
from spancast.forecasting.track_record import Knowledge
from spancast.forecasting.weather_errors import ensemble_doubt, weather_spread
from spancast.history.history import History
from spancast.history.within_reading import shift_and_spread
from spancast.methods.recipe import Draft, Issues
from spancast.options import ForecastOptions, seconds
from spancast.quality.flags import Flag
from spancast.readings.cells.names import listed

MOST_CELLS_AT_ONCE = 20_000
"""Forecast periods that are calibrated in one call. It keeps the arrays to some tens of MB."""
_DIGITS = 7
"""The significant digits of the site's largest reading that a forecast is given to."""


class Request(NamedTuple):
    """Some forecasts that are wanted of one site."""

    site: Knowledge
    issues: Issues
    cells: BoolArray
    """Which of the issues' targets are wanted. The rest pad a short horizon to the longest."""


@dataclass
class IssuedForecasts:
    """One site's finished forecasts, for `n` issues by `h` periods. One of those is a cell."""

    issues: Issues
    history: History
    options: ForecastOptions
    settled: Columns
    derived: dict[str, Any]
    """These two are the track record's as it then stood. They say how the periods err together."""
    cells: BoolArray
    """(n, h) Which cells lie in the horizon."""
    distribution: Distribution
    usual: Distribution
    """As `distribution`, without planned switching and without the chance of curtailment."""
    values: FloatArray
    """(n, h, k) Rounded: the band's lower end, the median, the upper end and each quantile."""
    mean: FloatArray
    range_band: FloatArray | None
    """(n, h, 2) The band for the single readings. It holds the band of their mean."""
    source: IntArray
    """(n, h) Each cell's place in the recipe's `sources`."""
    calibrated: bool
    """False for a method that gives only a band, and no distribution."""
    blended: Blended
    raw: RawForecasts
    sizing: Calibrated

    def rounded(self, values: FloatArray) -> FloatArray:
        """Round values (issues, periods, k) to the site's digits, and clip them to its limits."""
        return self.distribution.limited(values.round(meaningful_decimals(self.history)))

    def _stamps(self, cells: BoolArray) -> Columns:
        """The columns `issued` and `time` of these cells."""
        return {
            "issued": self.issues.issued[cells.nonzero()[0]],
            "time": self.issues.targets[cells],
        }

    def band_rows(self) -> Columns:
        """The forecast table's first columns: the times, the bands and the quantiles."""
        lower, median, upper, *quantiles = self.values[self.cells].T
        rows = self._stamps(self.cells) | {"lower": lower, "median": median, "upper": upper}
        if self.range_band is not None:
            rows["range_lower"], rows["range_upper"] = self.range_band[self.cells].T
        names = (f"q{level:g}" for level in self.options.quantiles)
        return rows | dict(zip(names, quantiles, strict=True))

    def expectation_rows(self) -> Columns:
        """The column `mean`, `possible` with --curtailed, and `above` or `below` a threshold."""
        chances = self.distribution.chances(self.options.thresholds)
        rows = {side: chance[self.cells].round(4) for side, chance in chances.items()}
        means = {"mean": self.mean}
        if self.options.curtailed:
            means["possible"] = self.rounded(self.usual.mean()[..., None])[..., 0]
        return {name: mean[self.cells] for name, mean in means.items()} | rows

    def source_rows(self) -> Columns:
        """The columns `source`, and `stale`: whether the last readings were missing or unsound.

        Curtailed readings are sound, and a solar plant may be silent through the night.
        """
        history, latest = self.history, self.issues.latest
        expected = history.known_by(self.issues.issued - seconds(self.options.delay))
        if (latest < expected).any():
            latest = history.latest(self.issues.known_until, Flag.CAPPED)
        stale = (history.start < latest) & (latest <= expected - history.period)
        for at in np.flatnonzero(stale) if self.options.site_kind.clear_sky else ():
            stale[at] = not only_dark_between(history, self.options, latest[at], expected[at])
        return {"source": self.source[self.cells], "stale": stale[self.cells.nonzero()[0]]}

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
        """The rows that the track record keeps until the outcomes are known, for the mask `cells`.

        They hold the issued band, and all that the blend and the calibration need to learn from it.
        `rehearsal` marks a practice forecast, which never went out.
        """
        raw, sizing, limits = self.raw, self.sizing, self.usual
        columns: Columns = {
            "group": raw.group,
            "lead": raw.lead,
            **self.blended.expert_columns,
            "knots": sizing.knots,
            "factors": sizing.factors,
            "difficulty": sizing.difficulty,
            "disagreement": raw.disagreement,
            "limits": np.stack([limits.floor, limits.ceiling], axis=-1),
            "edges": sizing.edges,
            "band": self.values[..., :3],
            "rehearsal": np.full(cells.shape, rehearsal),
        }
        if sizing.range_band is not None:
            columns["range"] = sizing.range_band
        flat = {name: one.reshape(cells.size, *one.shape[2:]) for name, one in columns.items()}
        return self._stamps(cells) | select(flat, cells)


def meaningful_decimals(history: History) -> int:
    """The decimals to which a site's forecasts are rounded."""
    return max(_DIGITS - math.ceil(math.log10(max(map(abs, history.envelope)))), 0)


@lru_cache(maxsize=16)
def _table_scores(coverage: float, quantiles: tuple[float, ...]) -> FloatArray:
    """The normal scores of the band's lower end, the median, the upper end and each quantile."""
    edge = band_score(coverage)
    return np.round([-edge, 0, edge, *map(NORMAL.inv_cdf, quantiles)], 9)


class _Drafted(NamedTuple):
    """A request on its way from the blend to the calibration. `place` is its index among all."""

    place: int
    site: Knowledge
    issues: Issues
    cells: BoolArray
    draft: Draft
    blended: Blended
    raw: RawForecasts

    def batch(self) -> tuple[object, ...]:
        """Requests for which this is equal can be calibrated as one array."""
        options = self.site.options
        return type(self.site.recipe), options.coverage, options.quantiles, self.cells.shape


def issue(requests: Sequence[Request]) -> list[IssuedForecasts]:
    """Make the forecasts of each request. A site's numbers do not depend on the other sites."""
    drafted: list[_Drafted] = []
    made: dict[int, IssuedForecasts] = {}
    by_method = grouped(range(len(requests)), lambda at: type(requests[at].site.recipe))
    for method, places in by_method.items():
        own = [_with_skipped_experts(requests[at]) for at in places]
        parts = [(site.recipe, site.history.usual, site.options, issues) for site, issues, _ in own]
        drafted += map(_blended, places, own, method.forecast_many(*zip(*parts, strict=True)))
    for alike in grouped(drafted, _Drafted.batch).values():
        for batch in batches_of(alike, MOST_CELLS_AT_ONCE // alike[0].cells.size):
            made |= _finished(batch)
    return [made[at] for at in range(len(requests))]


def _with_skipped_experts(request: Request) -> Request:
    """The request, naming the experts that have earned no weight and need not be run."""
    skipped = request.site.track.blend.skipped()
    return request._replace(issues=replace(request.issues, skipped=skipped)) if skipped else request


def _blended(place: int, request: Request, draft: Draft) -> _Drafted:
    """Blend one site's raw forecast with its other experts, and gather what calibration needs."""
    site, issues, _ = request
    recipe, history, options = site.recipe, site.history.usual, site.options
    lead = issues.targets + (history.period - issues.latest[:, None])
    blended = site.track.blend.combine(draft, history, options, issues, lead)
    local = history.clock.local(issues.targets + history.period // 2)
    raw = RawForecasts(
        blended.knots,
        # The calibration group: two for each source.
        2 * draft.source + draft.at_limit,
        lead,
        local,
        recipe.is_weekend(local // DAY),
        blended.disagreement + ensemble_doubt(history, issues),
        None if draft.range_band is None else draft.range_band + blended.shift[..., None],
        weather_spread(recipe, history, options, issues, draft),
        shift_and_spread(history, issues.known_until, issues.targets),
    )
    return _Drafted(place, *request, draft, blended, raw)


def _finished(sites: Sequence[_Drafted]) -> dict[int, IssuedForecasts]:
    """Calibrate a batch of blended forecasts, apply each site's limits and plans, and round them.

    The sites share their method, coverage, quantiles and shape. The result is keyed by `place`.
    """
    options, settings = sites[0].site.options, sites[0].site.recipe.calibration
    sizing = calibrate(
        [one.site.track.calibration for one in sites],
        [one.raw for one in sites],
        options.coverage,
        settings or CalibrationSettings(),
    )
    floor, ceiling = physical_limits(
        [(one.site.history.usual, one.issues, one.draft) for one in sites],
        np.array([one.blended.knots[..., MEDIAN] for one in sites]),
    )
    whole, ranges = Distribution(sizing.quantiles, floor, ceiling), sizing.range_band
    usual = [Distribution(*own) for own in zip(sizing.quantiles, floor, ceiling, strict=True)]
    final = usual.copy()
    changed = [at for at, one in enumerate(sites) if changes_forecasts(one.site.history)]
    for at in changed:
        (_, site, issues, _, draft, *_), band = sites[at], None if ranges is None else ranges[at]
        final[at] = under_plans(usual[at], band, site.history, issues)
        usual[at] = usual[at] if site.history.is_shifted else final[at]
        if draft.curtailment:
            final[at] = under_curtailment(final[at], *draft.curtailment)
    if changed:
        parts = ((one.quantiles, one.floor, one.ceiling) for one in final)
        whole = Distribution(*map(np.array, zip(*parts, strict=True)))
    values, mean = whole.at(_table_scores(options.coverage, options.quantiles)), whole.mean()
    # A method with no calibration gives only a band, whose middle serves as its median and mean.
    if ranges is not None and settings is None:
        mean = ranges.mean(axis=-1)
        values = np.stack([ranges[..., 0], mean, ranges[..., 1]], axis=-1)
    decimals = [meaningful_decimals(one.site.history) for one in sites]
    powers = 10.0 ** np.reshape(decimals, (-1, 1, 1, 1))

    def rounded(numbers: FloatArray) -> FloatArray:
        return whole.limited(np.rint(numbers * powers) / powers)

    if ranges is not None:
        # Single readings spread more than their mean, so their band holds the mean's.
        np.minimum(ranges[..., 0], values[..., 0], out=ranges[..., 0])
        np.maximum(ranges[..., 1], values[..., 2], out=ranges[..., 1])
        ranges = rounded(ranges)
    values, mean = rounded(values), rounded(mean[..., None])[..., 0]
    return {
        place: IssuedForecasts(
            issues,
            site.history,
            site.options,
            site.track.settled,
            site.track.derived,
            cells,
            final[at],
            usual[at],
            values[at],
            mean[at],
            None if ranges is None else ranges[at],
            draft.source,
            settings is not None,
            blended,
            raw,
            sizing.of_site(at),
        )
        for at, (place, site, issues, cells, draft, blended, raw) in enumerate(sites)
    }
