"""Allow for the error of a weather forecast, where the model learned from weather that had none.

Without runs, a later value replaces a forecast, so the history ends up holding what was measured.
The values as first received are kept beside it, and their difference is the forecast's error.
"""

import time
from copy import copy
from dataclasses import replace

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.calibration.knots import MEDIAN
from spancast.history.history import History
from spancast.history.vintages import Feed, Vintages
from spancast.intake.feeds import RECEIVED_MEMORY, measured_columns
from spancast.methods.recipe import Draft, Issues, Recipe
from spancast.options import ForecastOptions
from spancast.weather.names import quantity_of

_SHARE_OF_PERSISTENCE = 0.5
"""A day ahead, a forecast's error is about this share of the weather's change in a day."""
_PRIOR_HOURS, _UNREVISED = 24, 0.05
"""The hours of revisions that this guess counts for; and the share of it under which a column
counts as never revised."""


def _growth(lead: IntArray) -> FloatArray:
    """The size of a weather forecast's error at each lead, over its size 36 hours ahead."""
    return np.asarray(0.7 + 0.3 * np.minimum(lead, 10 * DAY) / (36 * HOUR))


def _errors(history: History, name: str, live: bool) -> FloatArray:
    """The standard error, 36 hours ahead, of each column of the weather feed called `name`.

    It is the error that the model has not seen in training, and comes from how values were later
    revised, shrunk towards half the weather's change in a day. `live` means that the forecast is
    for the real future. A column of measured weather with no revisions yet then gets that guess.
    """
    feed, first = history.feeds[name], history.feeds[Feed.RECEIVED + name]
    rows = slice(*first.rows_before(np.array([history.end - RECEIVED_MEMORY, history.end])))
    moments = first.instants(rows)
    revisions = feed.at(moments, history.end) - first.values[rows]
    if not live and not (np.abs(revisions) > 0).any():
        return np.zeros(len(feed.names))
    revisions /= _growth(moments - first.issue_times(rows))[:, None]
    hours = (~np.isnan(revisions)).sum(axis=0)
    squares = np.nansum(revisions**2, axis=0)
    past = feed.at(np.arange(history.end - RECEIVED_MEMORY, history.end, HOUR), history.end)
    changes = past[24:] - past[:-24]
    known = np.maximum((~np.isnan(changes)).sum(axis=0), 1)
    prior = _SHARE_OF_PERSISTENCE**2 * np.nansum(changes**2, axis=0) / known
    revised = squares > _UNREVISED**2 * prior * hours
    variance = np.where(revised, (squares + _PRIOR_HOURS * prior) / (hours + _PRIOR_HOURS), 0)
    if live:
        # Until values are revised, or a month of forecasts has been learned from.
        measured = measured_columns(history, history.end) if history.generates else None
        assumed = [
            one in measured if measured is not None else quantity_of(one) for one in feed.names
        ]
        fading = np.maximum(1 - hours * HOUR / RECEIVED_MEMORY, 0)
        variance = np.where(~revised & np.array(assumed, bool), prior * fading, variance)
    return np.asarray(np.sqrt(variance))


def weather_spread(
    recipe: Recipe, history: History, options: ForecastOptions, issues: Issues, draft: Draft
) -> FloatArray | None:
    """The standard deviation that errors of the weather add to each cell, if there are any.

    It is found by forecasting again with the coming weather moved by its error, up and down. With
    several columns they are moved both together and in turns, so that their effects do not cancel.
    """
    names = [name for name in Feed.AHEAD if Feed.RECEIVED + name in history.feeds]
    if not (names and issues.with_weather) or issues.targets.max() < history.end:
        return None
    # Weather for a time still to come cannot have been measured.
    live = bool(history.end - DAY < time.time() < issues.targets.max())
    errors = {name: _errors(history, name, live) for name in names}
    if not (count := sum(np.count_nonzero(error) for error in errors.values())):
        return None
    squares, patterns = np.zeros(issues.targets.shape), (1, -1) if count > 1 else (1,)
    for alternation in patterns:
        for sign in (1, -1):
            moved = replace(history, feeds=dict(history.feeds))
            for name, error in errors.items():
                directions = sign * float(alternation) ** np.cumsum(error > 0)
                moved.feeds[name] = _moved(history.feeds[name], directions * error, history.end)
            median = recipe.forecast(moved, options, issues).knots[..., MEDIAN]
            squares += (median - draft.knots[..., MEDIAN]) ** 2
    return np.asarray(np.sqrt(squares / (2 * len(patterns))) * (issues.targets >= history.end))


def _moved(feed: Vintages, errors: FloatArray, now: int) -> Vintages:
    """A copy of a feed, with each column moved by its error from `now` on, growing with lead."""
    coming, values = slice(int(feed.rows_before(now)), None), feed.values.copy()
    values[coming] += _growth(feed.instants(coming) - now)[:, None] * errors
    # What has never been negative, such as irradiance, does not become so.
    lowest = np.where((feed.values[-2000:] < 0).any(axis=0), -np.inf, 0)
    values[coming] = np.maximum(values[coming], lowest)
    # The feed's older rows are loaded on demand, and a shallow copy leaves them unread.
    moved = copy(feed)
    moved.values = values
    return moved


def ensemble_doubt(history: History, issues: Issues) -> FloatArray | float:
    """The spread of a weather ensemble in each period (issues, periods), over its usual size.

    It is 1 where it is unknown, and 0 with no ensemble. The calibration learns how much wider the
    band must be for it.
    """
    if (feed := history.feeds.get(Feed.SPREAD)) is None or not issues.with_weather:
        return 0
    spreads = feed.at(issues.targets + history.period // 2, issues.issued[:, None])
    return np.nan_to_num(spreads[..., 0], nan=1)
