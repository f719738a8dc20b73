"""Quantiles from the weather: the power curve, its recent errors, and networks for the rest."""

from dataclasses import dataclass

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.calibration.knots import MEDIAN, SCORES
from spancast.history.history import History
from spancast.methods.generation.blocks import Block, Blocks, stack
from spancast.methods.generation.power_curve import CurveErrors, CurveValues, PowerCurve
from spancast.methods.generation.scale import Scale
from spancast.methods.generation.signals import shares_at
from spancast.methods.generation.weather_inputs import Targets, WeatherInputs
from spancast.models.intervalnet.network import IntervalNet
from spancast.models.quantilenet import QuantileNet

SIZE = 0.2
"""The unit of the networks' outputs, in warped power."""
_ERRORS_FADE_IN = np.array([5, 20, 50, 300]) * HOUR
"""The leads at which past errors have faded to 1/e: the latest reading's, then each running
mean's."""
_READINGS_FADE_IN = np.array([2, 8, 24]) * HOUR
"""The same for three inputs that say how fresh the latest reading is."""
_TABLE_FROM = 10 * HOUR
"""Over about this lead the table of errors comes to share the weight with the networks."""
_NOVELTY_SPREAD, _MOST_NOVELTY = 0.1, 3
"""The warped spread that is added for each standard deviation of weather beyond the history."""


@dataclass
class TargetInputs:
    """All that the weather model knows of some periods when it forecasts them."""

    targets: Targets
    weather: CurveValues
    latest: FloatArray
    """The last sound reading, warped. NaN if there is none."""
    errors: FloatArray
    """(targets, 4) The latest reading's error against the curve, and the running means of earlier
    errors, each faded by the lead."""

    @classmethod
    def of(
        cls,
        history: History,
        scale: Scale,
        targets: Targets,
        weather: CurveValues,
        errors: CurveErrors,
    ) -> "TargetInputs":
        """Gather the latest reading and the power curve's recent errors, for each period to
        forecast.

        `weather` holds the curve's values for those periods. Each error fades exponentially with
        the lead.
        """
        latest = scale.warp.forward(shares_at(history, scale, targets.latest))
        hour = errors.places(targets.latest)
        levels = errors.levels[hour] * weather.sizes[:, None]
        found = np.column_stack([np.nan_to_num(latest - errors.curve[hour]), levels])
        fading = np.exp(-targets.lead[:, None] / _ERRORS_FADE_IN)
        return cls(targets, weather, latest, found * fading)

    def inputs(self, centre: FloatArray) -> FloatArray:
        """The networks' inputs, given the `centre`: the curve's value with its recent errors
        carried on."""
        return np.hstack([self.weather.inputs, stack(self.guides(centre))])

    def guides(self, centre: FloatArray) -> Blocks:
        """The networks' inputs other than the weather: the level, the leads and the recent errors.

        `centre` is the point forecast, in transformed power. The constants only bring each input to
        about unit size.
        """
        targets = self.targets
        freshness = np.exp(-targets.lead[:, None] / _READINGS_FADE_IN)
        return {
            "centre": Block(8 * centre),
            "nearness to a limit": Block(15 * np.abs(centre) - 4.5),
            "weather's lead": Block(2 * np.minimum(targets.start - targets.issued, 3 * DAY) / DAY),
            "freshness": Block(2 * freshness),
            "latest reading": Block(
                freshness * np.nan_to_num(self.latest - centre)[:, None] / SIZE
            ),
            "errors": Block(2 * self.errors / SIZE),
        }


@dataclass
class ErrorTable:
    """The quantiles of past errors, by the level that was forecast."""

    centres: FloatArray
    quantiles: FloatArray
    """(LEVELS, centres)"""

    def at(self, centres: FloatArray) -> FloatArray:
        """The error's quantiles at each point forecast, interpolated between the table's."""
        return np.column_stack([np.interp(centres, self.centres, row) for row in self.quantiles])


@dataclass
class WeatherModel:
    """Forecasts from the weather. The power curve and its recent errors give a centre, and networks
    and a table of past errors give the quantiles around it."""

    curve: PowerCurve
    persistence: FloatArray
    """How much of each recent error is carried on."""
    table: ErrorTable
    quantile_net: QuantileNet
    interval_net: IntervalNet
    seconds_a_row: float
    """What one learned period stands for: over an hour, where there are nights."""
    refit_at: int
    """When it is next trained afresh."""
    handover: float
    """The lead at which it weighs as much as the readings' networks."""

    @property
    def span(self) -> float:
        """The seconds of history that it has learned."""
        return self.curve.hours * self.seconds_a_row

    def forecast(
        self, history: History, scale: Scale, predictors: WeatherInputs, targets: Targets
    ) -> FloatArray:
        """Forecast each target period from its weather, in arcsine-transformed power.

        The power curve and its recent errors give a centre, around which the error's quantiles are
        laid. They widen for weather beyond the history. Each row has those quantiles, and then the
        two ends of the band for single readings.
        """
        distinct, repeats = same_weather(history, targets.start, targets.issued)
        asked = targets.start[distinct], targets.issued[distinct], int(targets.latest.max())
        weather, errors = self.curve.weather_and_errors(history, scale, predictors, *asked)
        known = TargetInputs.of(history, scale, targets, weather.take(repeats), errors)
        centre = known.weather.warped + known.errors @ self.persistence
        inputs = known.inputs(centre)
        quantiles = error_quantiles(self.quantile_net, self.table, inputs, centre, targets.lead)
        novelty = predictors.novelty(history, targets.start + history.period // 2, targets.issued)
        if novelty is not None:
            quantiles += _NOVELTY_SPREAD * np.minimum(novelty, _MOST_NOVELTY)[:, None] * SCORES
        quantiles += centre[:, None]
        band = np.hstack(self.interval_net.band(*band_inputs(quantiles, targets.lead)))
        return np.hstack([quantiles, quantiles[:, MEDIAN, None] + SIZE * band])


def error_quantiles(
    net: QuantileNet, table: ErrorTable, inputs: FloatArray, centre: FloatArray, lead: IntArray
) -> FloatArray:
    """Quantiles of the error around each point forecast `centre`, from the networks and a table.

    The table of past errors is steadier on a short history but knows nothing of the lead, so its
    weight rises from zero at short leads to a half.
    """
    from_net = SIZE * net.quantiles(inputs)[:, 0]
    weight = (1 - np.exp(-lead[:, None] / _TABLE_FROM)) / 2
    return np.asarray(from_net + weight * (table.at(centre) - from_net))


def same_weather(history: History, starts: IntArray, issued: IntArray) -> tuple[IntArray, IntArray]:
    """Find the targets that have the same period and weather runs, so that each is worked out once.

    Returns the place of one target in each such group, and each target's group.
    """
    if issued.min() == issued.max() and (np.diff(starts) > 0).all():
        return (each := np.arange(len(starts))), each
    runs = sum(feed.runs_by(issued) for feed in history.ahead_feeds)
    _, distinct, repeats = np.unique((starts // history.period << 32) + runs, True, True)
    return distinct, repeats


def band_inputs(quantiles: FloatArray, lead: IntArray) -> tuple[FloatArray, FloatArray]:
    """The interval network's inputs, as centres and radii, from the quantiles of a period's mean.

    The first is an interval: the 5% to 95% band around the median. The others are points: that
    band's width, the median and the freshness of the readings.
    """
    median = quantiles[:, MEDIAN] / SIZE
    lower, upper = quantiles[:, 1] / SIZE - median, quantiles[:, -2] / SIZE - median
    freshness = np.exp(-lead / _READINGS_FADE_IN[0])
    centres = [(lower + upper) / 2, upper - lower, median / 2, freshness]
    return np.column_stack(centres), (upper - lower)[:, None] / 2
