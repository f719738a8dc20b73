"""Training of the ensemble, from scratch and a little every few days. This module imports Numba."""

from dataclasses import replace

import numpy as np

from spancast import progress
from spancast.arrays import FloatArray, IntArray
from spancast.methods.load.calendar import SiteCalendar, Week
from spancast.methods.load.days import Days
from spancast.methods.load.ensemble.column_roles import ColumnRoles
from spancast.methods.load.ensemble.daily_history import DailyHistory, Window
from spancast.methods.load.ensemble.hourly_model import HourlyModel, network_inputs, sample_weights
from spancast.methods.load.ensemble.inputs import DayInputs, day_inputs
from spancast.methods.load.ensemble.model import Ensemble, Scale
from spancast.methods.load.ensemble.reduction import Reduction
from spancast.models.fuzzynet.gradient import train_network
from spancast.models.fuzzynet.network import FuzzyNetwork, NetworkInputs
from spancast.models.loadnet.inputs import with_stand_ins
from spancast.models.training import falling_rates

_KNOTS = 4
"""The temperature's response is straight within each of so many ranges."""
_REDUCTION_DAYS = 800
"""Rules are sought in the latest days alone, which bounds the search's cost."""
_SETTLING_DAYS = 45
"""The filter's first errors say more of the filter than of the weather, and are left out."""
_DAYS_AT_ONCE = 64
"""Inputs are made for so many days in one call."""

_FACTORS = 16
"""The rank of the fuzzy network's slopes."""
_BATCH, _RATE = 192, 2e-3
"""The hours in one step of training, and its learning rate."""
_FIRST_STEPS, _FIRST_STEPS_A_DAY = 2000, 12
"""A first training takes so many steps for each day of history, up to a limit."""
_MORE_STEPS, _SAMPLED_DAYS, _RECENT_DAYS, _RECENT_AGE = 12, 80, 20, 20
"""Further training: its steps, its days drawn from all, and its recent days with their mean age."""
_OUTLIER, _DECAY, _AVERAGING = 0.05, 0.05, 0.015
"""Where the Huber loss turns linear, the weight decay, and the rate of averaging."""
_EDGE_WIDTH = 0.7
"""The first width of a fuzzy term's edge, in standard deviations of its attribute."""
_FIRST_EFFECT = 0.02
"""A rule's unit starts with this much of the rule's outcome."""


def fit_ensemble(
    days: Days, calendar: SiteCalendar, names: list[str], rng: np.random.Generator
) -> Ensemble:
    """Fit the ensemble to a site's `days`, of which the last is still open.

    A first filter learns from past load and the calendar alone. Rough-set reduction of its errors
    chooses the columns and finds the rules. The final filter and the fuzzy network then learn with
    those. `names` are those of the known-ahead columns.
    """
    read_days = days.first + np.flatnonzero(days.read[:-1])
    days = days.between(int(read_days[0]), days.stop)
    scale = Scale.of(days.load[:-1])
    days = days._replace(load=scale.to_log(days.load))
    latest = days.between(int(read_days[-_REDUCTION_DAYS:][0]), days.stop)
    columns = ColumnRoles.of(days.ahead[:-1], calendar.holiday_columns)
    plain, residual = _run_through(latest, columns, calendar.week)
    residual[: min(_SETTLING_DAYS, len(residual) // 4)] = np.nan

    columns = columns.with_every_input(names, latest.ahead[:-1], residual.mean(axis=1))
    weather = columns.read(latest.ahead[None, :-1])[0]
    attributes = _attributes(
        replace(plain.daily, weather=with_stand_ins(weather[None])[0]), calendar.week, columns
    )
    known = ~np.isnan(weather[:, : bool(columns.stations)]).any(axis=1)
    reduction, columns = Reduction.of(
        attributes, np.where(known, residual, np.nan), columns, names, rng
    ).keeping(columns)

    model = _run_through(days, columns, calendar.week)[0]
    _add_network(model, reduction, rng)
    return Ensemble(scale, columns, reduction, model)


def _run_through(days: Days, columns: ColumnRoles, week: Week) -> tuple[HourlyModel, FloatArray]:
    """Train a new recursive ridge regression on all but the last of `days`, one day at a time.

    Returns the model and its day-ahead errors (days, 24). Those are NaN in the first week, and on
    days with stale readings or no temperature.
    """
    load, weather, flags = days.load[:-1], columns.read(days.ahead[None, :-1])[0], days.holiday
    knots = _knots(weather[:, 0]) if columns.stations else np.zeros(0, np.float32)
    model = HourlyModel.from_first_week(days.first, load, weather, flags, week, knots)
    errors = np.full(load.shape, np.nan)
    is_whole = ~np.isnan(load).any(axis=1) & ~np.isnan(weather).any(axis=(1, 2))
    prepared: list[tuple[Window, DayInputs]] = []
    for row in progress.track(range(7, len(load)), "Learning the history"):
        if not prepared and (count := int(is_whole[row : row + _DAYS_AT_ONCE].cumprod().sum())):
            rows = slice(row, row + count)
            prepared = _prepared(model, load[rows], weather[rows], flags[row : row + count + 1])
        if prepared:
            day = model.expect(*prepared.pop(0))
        else:
            day = model.expect_today(weather[row], flags[row : row + 2])
        if day.window.staleness()[0] < 0.5 and not day.no_weather.any():
            errors[row] = load[row] - day.load[0]
        model.close(day, load[row])
    return model, errors


def _prepared(
    model: HourlyModel, load: FloatArray, weather: FloatArray, flags: FloatArray
) -> list[tuple[Window, DayInputs]]:
    """The window and the inputs of each of the next days, which must have no holes.

    Making many days' inputs costs little more than making one day's.
    """
    daily, count = replace(model.daily), len(load)
    days = daily.today + np.arange(count)
    daily.extend(load, np.ones(load.shape, bool), weather, flags[:-1], np.zeros(count))
    both = np.arange(count)[:, None] + np.arange(2)
    window = daily.window(days, weather, flags[both])
    inputs = model.inputs(window)
    return [
        (Window._make(part[at, None] for part in window), inputs.of_day(at)) for at in range(count)
    ]


def _knots(temperature: FloatArray) -> FloatArray:
    """Evenly spaced temperatures at which the response may bend."""
    low, high = np.nanquantile(temperature, [0.01, 0.99])
    return np.linspace(low, high, _KNOTS, endpoint=False, dtype=np.float32)


def _attributes(daily: DailyHistory, week: Week, columns: ColumnRoles) -> dict[str, FloatArray]:
    """Every variable that a rough-set rule could test, by name, as (past days, 24)."""
    knots = np.zeros(int(bool(columns.stations)), np.float32)
    parts: list[dict[str, FloatArray]] = []
    for first in range(daily.first_day, daily.today, _DAYS_AT_ONCE):
        days: IntArray = np.arange(first, min(first + _DAYS_AT_ONCE, daily.today))
        own = day_inputs(daily.closed_window(days), week, knots).attributes
        parts.append({name: np.broadcast_to(part, (len(days), 24)) for name, part in own.items()})
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _add_network(model: HourlyModel, reduction: Reduction, rng: np.random.Generator) -> None:
    """Build the fuzzy network with one unit for each rough-set rule, and train it on the whole
    history.

    It is stored in `model`. Nothing is done if no day after the first week has readings.
    """
    days = _days_to_learn_from(model.daily)
    if not len(days):
        return
    cases, targets, sample_weight = _examples(model, days, reduction.attributes)
    # A rule's certainty is not far above a half, so it starts the unit and does not cap it.
    rules = [replace(rule, certainty=1.0) for rule in reduction.rules]
    constants = np.array([_FIRST_EFFECT * rule.outcome for rule in reduction.rules])
    widths = _EDGE_WIDTH * reduction.ranges[:, 2]
    network = FuzzyNetwork.from_rules(
        rules, constants, reduction.cuts, widths, cases, rng, normalised=False, factors=_FACTORS
    )
    steps = min(_FIRST_STEPS, _FIRST_STEPS_A_DAY * len(days))
    _train(
        network, cases, targets, sample_weight, falling_rates(steps, 2 * _RATE, 0.8 * _RATE), rng
    )
    model.network, model.attributes = network, reduction.attributes


def train_further(model: HourlyModel, rng: np.random.Generator) -> None:
    """Train the fuzzy network for a few steps, on a sample of days that favours recent ones."""
    network, days = model.network, _days_to_learn_from(model.daily)
    if network is None or not len(days):
        return
    ages = rng.exponential(_RECENT_AGE, _RECENT_DAYS).astype(np.int64) % len(days)
    sample = np.concatenate([rng.choice(days, _SAMPLED_DAYS), days[-1 - ages]])
    examples = _examples(model, sample, model.attributes)
    _train(network, *examples, np.full(min(_MORE_STEPS, len(days) // 5 + 1), _RATE), rng)


def _days_to_learn_from(daily: DailyHistory) -> IntArray:
    """The closed days that have readings, after the first week."""
    return daily.first_day + 7 + np.flatnonzero(daily.read[7:].any(axis=1))


def _examples(
    model: HourlyModel, days: IntArray, attributes: list[str]
) -> tuple[NetworkInputs, FloatArray, FloatArray]:
    """The network's inputs, its targets and their sample weights, for each hour of these days."""
    daily, rows = model.daily, days - model.daily.first_day
    window = daily.closed_window(days)
    inputs = model.inputs(window)
    sample_weight = daily.read[rows] * sample_weights(
        window.staleness(), daily.no_weather[rows, None]
    )
    targets = daily.load[rows] - inputs.baseline
    return (
        network_inputs(inputs, attributes),
        targets.ravel(),
        sample_weight.ravel(),
    )


def _train(
    network: FuzzyNetwork,
    cases: NetworkInputs,
    targets: FloatArray,
    sample_weight: FloatArray,
    rates: FloatArray,
    rng: np.random.Generator,
) -> None:
    """Train the fuzzy network in place, with one step at each of the learning `rates`.

    Hours are drawn in proportion to their sample weight, by systematic sampling, and then shuffled
    into batches.
    """
    totals, count = np.cumsum(sample_weight, dtype=np.float64), len(rates) * _BATCH
    rows = totals.searchsorted((np.arange(count) + 0.5) * (totals[-1] / count))
    batches = rng.permutation(rows).reshape(-1, _BATCH)
    train_network(
        network,
        cases,
        targets,
        batches,
        rates,
        outlier=_OUTLIER,
        decay=_DECAY,
        averaging=_AVERAGING,
    )
