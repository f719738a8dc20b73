"""The ensemble from scratch: two passes through the history, with the reduction between them."""

from dataclasses import replace

import numpy as np

from spancast import progress
from spancast.arrays import FloatArray, IntArray
from spancast.methods.load.calendar import SiteCalendar, Week
from spancast.methods.load.days import Days
from spancast.methods.load.ensemble.column_roles import ColumnRoles
from spancast.methods.load.ensemble.daily_history import DailyHistory, Window
from spancast.methods.load.ensemble.hourly_model import HourlyModel, sample_weights
from spancast.methods.load.ensemble.inputs import DayInputs, day_inputs
from spancast.methods.load.ensemble.members import network_inputs
from spancast.methods.load.ensemble.model import Ensemble
from spancast.methods.load.ensemble.reduction import Reduction
from spancast.methods.load.ensemble.scale import Scale
from spancast.models.fuzzynet.gradient import train_network
from spancast.models.fuzzynet.network import FuzzyNetwork, NetworkInputs
from spancast.models.loadnet.inputs import with_stand_ins
from spancast.models.training import falling_rates

_TERMS = 4
_REDUCTION_DAYS = 800
_SETTLING_DAYS = 45
_DAYS_AT_ONCE, _DAYS_PREPARED = 128, 24
_LEAST_WITHOUT_WEATHER = 0.1
_NO_KNOTS = np.zeros(0, np.float32)
_FACTORS = 16
_BATCH = 192
_FIRST_STEPS, _FIRST_STEPS_A_DAY = 2000, 12
_MORE_STEPS, _SAMPLED_DAYS, _RECENT_DAYS, _RECENT_AGE = 12, 80, 20, 20
_RATE = 2e-3
_OUTLIER, _DECAY = 0.05, 0.05
_EDGE_WIDTH = 0.7
_FIRST_EFFECT = 0.02
_AVERAGING = 0.015


def fit_ensemble(
    days: Days, calendar: SiteCalendar, names: list[str], rng: np.random.Generator
) -> Ensemble:
    """The last of the `days` is open. `names` are those of the known-ahead columns."""
    read_days = days.first + np.flatnonzero(days.read[:-1])
    days = days.between(int(read_days[0]), days.stop)
    scale = Scale.of(days.load[:-1])
    days = days._replace(load=scale.to_log(days.load))
    latest = days.between(int(read_days[-_REDUCTION_DAYS:][0]), days.stop)
    columns = ColumnRoles.of(days.ahead[:-1], calendar.holiday_columns)
    plain, residual = _run_through(latest, columns, calendar.week, filters=1)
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

    model, errors = _run_through(days, columns, calendar.week, filters=2)
    errors = errors[-len(residual) :]
    both = ~np.isnan(residual + errors)
    without, with_weather = (
        np.abs(part[both][-365 * 24 :]).sum() + 1e-9 for part in (residual, errors)
    )
    model.error_model.without_weather = max(
        float(without / with_weather) ** 2 - 1, _LEAST_WITHOUT_WEATHER
    )
    add_network(model, reduction, rng)
    return Ensemble(scale, columns, reduction, model)


def _run_through(
    days: Days, columns: ColumnRoles, week: Week, filters: int
) -> tuple[HourlyModel, FloatArray]:
    """The model after it has learned each closed day in turn, and the errors that it made."""
    load, weather, flags = days.load[:-1], columns.read(days.ahead[None, :-1])[0], days.holiday
    knots = _knots(weather[:, 0]) if columns.stations else _NO_KNOTS
    model = HourlyModel.from_first_week(days.first, load, weather, flags, week, knots, filters)
    errors = np.full(load.shape, np.nan)
    is_whole = ~np.isnan(load).any(axis=1) & ~np.isnan(weather).any(axis=(1, 2))
    prepared: list[tuple[Window, DayInputs]] = []
    for row in progress.track(range(7, len(load)), "Learning the history"):
        if not prepared and (count := int(is_whole[row : row + _DAYS_PREPARED].cumprod().sum())):
            rows = slice(row, row + count)
            prepared = _prepared(model, load[rows], weather[rows], flags[row : row + count + 1])
        if prepared:
            day = model.expect(*prepared.pop(0))
        else:
            day = model.expect_today(weather[row], flags[row : row + 2])
        if day.staleness[0] < 0.5 and not day.no_weather.any():
            errors[row] = load[row] - day.forecasts.blend[0]
        model.close(day, load[row], flags[row])
        if model.daily.days[-1, 1] > 0:  # it fell like a holiday, which changes later days' inputs
            prepared = []
    return model, errors


def _prepared(
    model: HourlyModel, load: FloatArray, weather: FloatArray, flags: FloatArray
) -> list[tuple[Window, DayInputs]]:
    """The inputs of the next days, which have no holes. Many days cost little more than one."""
    daily, count = replace(model.daily), len(load)
    days = daily.today + np.arange(count)
    daily.extend(load, np.ones(load.shape, bool), weather, np.outer(flags[:-1], [1, 0, 0]))
    both = np.arange(count)[:, None] + np.arange(2)
    holiday = np.maximum(flags[both], model.daily.suspected(days[0] + both))
    window = daily.window(days, weather, holiday)
    inputs = model.experts.inputs(window)
    return [
        (Window._make(part[at, None] for part in window), inputs.of_day(at)) for at in range(count)
    ]


def _knots(temperature: FloatArray) -> FloatArray:
    low, high = np.nanquantile(temperature, [0.01, 0.99])
    return np.linspace(low, high, _TERMS, endpoint=False, dtype=np.float32)


def _attributes(daily: DailyHistory, week: Week, columns: ColumnRoles) -> dict[str, FloatArray]:
    """What rules could read, for each day of the daily history."""
    knots = np.zeros(int(bool(columns.stations)), np.float32)
    parts: list[dict[str, FloatArray]] = []
    for first in range(daily.first_day, daily.today, _DAYS_AT_ONCE):
        days: IntArray = np.arange(first, min(first + _DAYS_AT_ONCE, daily.today))
        own = day_inputs(daily.closed_window(days), week, knots).attributes
        parts.append({name: np.broadcast_to(part, (len(days), 24)) for name, part in own.items()})
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def add_network(model: HourlyModel, reduction: Reduction, rng: np.random.Generator) -> None:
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
    model.experts.add_network(network, reduction.attributes)


def train_further(model: HourlyModel, rng: np.random.Generator) -> None:
    """A few steps on a sample of all days, and of the latest."""
    network, days = model.experts.network, _days_to_learn_from(model.daily)
    if network is None or not len(days):
        return
    ages = rng.exponential(_RECENT_AGE, _RECENT_DAYS).astype(np.int64) % len(days)
    sample = np.concatenate([rng.choice(days, _SAMPLED_DAYS), days[-1 - ages]])
    examples = _examples(model, sample, model.experts.attributes)
    _train(network, *examples, np.full(min(_MORE_STEPS, len(days) // 5 + 1), _RATE), rng)


def _days_to_learn_from(daily: DailyHistory) -> IntArray:
    return daily.first_day + 7 + np.flatnonzero(daily.read[7:].any(axis=1))


def _examples(
    model: HourlyModel, days: IntArray, attributes: list[str]
) -> tuple[NetworkInputs, FloatArray, FloatArray]:
    daily, rows = model.daily, days - model.daily.first_day
    window = daily.closed_window(days)
    inputs = model.experts.inputs(window)
    sample_weight = daily.read[rows] * sample_weights(window.staleness(), daily.days[rows, 2:])
    targets = daily.load[rows] - inputs.lags.baseline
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
    """Systematic sampling: rows are drawn in proportion to their weight."""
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
