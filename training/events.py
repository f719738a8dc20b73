"""What happens to real sites: changes, generation behind the meter, and gaps in the data."""

import numpy as np

from spancast.arrays import FloatArray, IntArray
from training.randomness import (
    Random,
    daily_curves,
    hourly_noise,
    lagged,
    log_uniform,
    opening_hours,
    red_noise,
    sigmoid,
)
from training.weather import Weather


def _spell(rng: Random, days: int, shortest: float, longest: float) -> FloatArray:
    """(days, 24) 1 during a random span, whose length lies between two numbers of hours."""
    hours, first = np.arange(24 * days).reshape(days, 24), rng.integers(24 * days)
    return 1.0 * ((hours >= first) & (hours < first + log_uniform(rng, shortest, longest)))


def with_changes(rng: Random, load: FloatArray, weekday: IntArray) -> FloatArray:
    """The load with transfers, new chargers, shutdowns, clock shifts, outages and spikes."""
    days, mean = len(load), np.nanmean(np.abs(load))
    per_quarter = days / 90

    def times(*rates: float) -> range:
        return range(rng.poisson(rng.choice(rates) * per_quarter))

    for _ in times(0.05, 0.3, 1.5):
        factor = np.exp(rng.normal(0, rng.choice([0.08, 0.25, 0.6])))
        load = load * factor ** _spell(rng, days, 12, 3e4)
    for _ in times(0, 0, 0.8):
        hours = opening_hours(rng.integers(24), rng.integers(1, 9), rng.uniform(0.05, 0.3))
        on_days = (weekday < rng.choice([5, 5, 7]))[:, None] & (rng.random((days, 1)) < 0.98)
        spell = _spell(rng, days, 500, 3e4).round()
        spell = spell if rng.random() < 0.7 else 1 - spell
        load = load + log_uniform(rng, 0.08, 3) * mean * hours * on_days * spell
    for _ in times(0, 0, 0.6):
        # In a shutdown or a lockdown, every day moves towards the quietest that the site has had.
        quiet = np.quantile(np.nan_to_num(load, nan=mean), 0.08, axis=0) * rng.uniform(0.8, 1)
        depth = rng.uniform(0.3, 1) * lagged(_spell(rng, days, 48, 2000), log_uniform(rng, 1, 80))
        load = load + depth * (quiet - load)
    for _ in times(0, 0, 0.3):
        load = np.where(_spell(rng, days, 500, 3e4) > 0, np.roll(load, rng.choice([-1, 1])), load)
    for _ in times(0.1, 0.3, 3):
        load = load * rng.choice([0.01, rng.uniform(0.2, 1.9)]) ** _spell(rng, days, 1, 30)
    return load


def with_lasting_changes(rng: Random, load: FloatArray, weekday: IntArray) -> FloatArray:
    """The load with an abrupt change about every six weeks, each of which lasts.

    It is a transfer, a charger or shift that starts, or a clock that moves.
    """
    days = len(load)
    hours = np.arange(24 * days).reshape(days, 24)
    for first in np.sort(rng.integers(24 * days, size=1 + rng.poisson(days / 60))):
        kind, mean = rng.random(), np.nanmean(np.abs(load))
        if kind < 0.55:
            changed = load * np.exp(rng.choice([-1, 1]) * log_uniform(rng, 0.08, 0.9))
        elif kind < 0.9:
            block = opening_hours(rng.integers(24), log_uniform(rng, 1, 10) // 1, 0.08)
            on_days = weekday[:, None] < rng.choice([5, 5, 7])
            changed = load + log_uniform(rng, 0.1, 3) * mean * block * on_days
        else:
            changed = np.roll(load, rng.choice([-1, 1]))
        load = np.where(hours >= first, changed, load)
    return load / np.nanmean(np.abs(load))


def connection(rng: Random, days: int) -> FloatArray:
    """(days, 1) The share of a plant that is connected: all, or more from some day on."""
    share = np.ones((days, 1))
    if rng.random() < 0.15:
        share[: rng.integers(days)] = rng.choice([0, rng.random()])
    return share


def solar_output(rng: Random, weather: Weather) -> FloatArray:
    """Panels that face any way, as a share of their peak."""
    days, turned = len(weather.sun), rng.uniform(-0.5, 0.5)
    sun = (1 - abs(turned)) * weather.sun + abs(turned) * np.roll(weather.sun, int(np.sign(turned)))
    # Tilted panels gain most when the sun is low, as in winter.
    peaks = lagged(np.maximum(weather.sun.max(axis=1), 0.1), 15)[:, None]
    output = sun ** rng.uniform(0.9, 1.25) / peaks ** rng.uniform(0, 0.5)
    output *= np.exp(0.1 * daily_curves(rng, 1, 2) + 0.05 * red_noise(rng, days, 20))
    output *= 1 + rng.uniform(0, 0.15) * hourly_noise(rng, days, 1)
    return np.asarray(np.clip(output, 0, rng.uniform(0.65, 1.3)))


def wind_output(rng: Random, weather: Weather) -> FloatArray:
    """A wind farm, as a share of its capacity."""
    days = len(weather.wind)
    curve = sigmoid((weather.wind - rng.uniform(6.5, 10)) / rng.uniform(1.1, 1.9))
    available = np.minimum(1 + rng.uniform(0, 0.15) * red_noise(rng, days, 3), 1)
    return np.asarray(np.maximum(curve - 0.02, 0) * available)


def driven_by_a_column(rng: Random, load: FloatArray) -> tuple[FloatArray, FloatArray]:
    """A known-ahead column, and the load once it follows that column.

    The column is a price, a schedule, somebody's forecast of the load, or of no use at all.
    """
    days, mean, kind = len(load), np.nanmean(np.abs(load)), rng.random()
    if kind < 0.2:
        price = daily_curves(rng, 1, 1.5) + red_noise(rng, days, 5) * rng.random()
        price = price + rng.uniform(0.3, 1.5) * hourly_noise(rng, days, log_uniform(rng, 0.3, 5))
        rank, hours = price.argsort(axis=1).argsort(axis=1), rng.choice([1, 2, 2, 3, 4, 4, 6])
        storage = 1.0 * (rank < hours) - (rng.random() < 0.7) * (rank >= 24 - hours)
        response = storage if rng.random() < 0.65 else -sigmoid(2 * (price - rng.normal()))
        return price, load + log_uniform(rng, 0.04, 0.8) * mean * response
    if kind < 0.35:
        planned = red_noise(rng, days, log_uniform(rng, 0.3, 20)) > rng.normal(0, 0.6)
        start = rng.uniform(0, 24) + rng.choice([0, 3]) * rng.standard_normal((days, 1))
        schedule = planned * opening_hours(start.round(), rng.choice([4, 8, 12, 30]), 0.05)
        kept = 1 + rng.uniform(0, 0.2) * hourly_noise(rng, days, 4)
        return schedule, load + rng.choice([-0.5, 1]) * log_uniform(
            rng, 0.05, 1.5
        ) * schedule * kept
    if kind < 0.6:
        known = np.nan_to_num(load, nan=mean)
        weekly = np.median(np.abs(known[7:] - known[:-7])) + 1e-3 * mean
        miss = hourly_noise(rng, days, log_uniform(rng, 2, 20)) + 0.4 * hourly_noise(rng, days, 300)
        miss = miss * np.exp(0.4 * red_noise(rng, days, 2)) + 0.4 * daily_curves(rng, 1)
        return lagged(known, rng.uniform(0.1, 1)) + log_uniform(
            rng, 0.15, 1.5
        ) * weekly * miss, load
    useless = hourly_noise(rng, days, log_uniform(rng, 0.5, 200))
    return (np.maximum(useless - 1, 0) if rng.random() < 0.3 else useless), load


def with_gaps(rng: Random, values: FloatArray, per_quarter: float, longest: float) -> FloatArray:
    """The values with spans of up to `longest` hours missing."""
    values = values.copy()
    for first in rng.integers(values.size, size=rng.poisson(per_quarter * len(values) / 90)):
        values.flat[first : first + int(log_uniform(rng, 1, longest))] = np.nan
    return values
