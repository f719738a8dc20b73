"""Generated demand: regions, feeders, buildings, homes and factories, on real calendars.

Every array of load is (days, 24), with a mean of the order of one.
"""

from dataclasses import dataclass
from functools import cache

import holidays
import numpy as np

from spancast.arrays import FloatArray, IntArray
from spancast.models.loadnet.inputs import easter_sundays, month_and_day
from training.randomness import (
    Random,
    bump,
    daily_curves,
    drifting_curves,
    hourly_noise,
    lagged,
    log_uniform,
    opening_hours,
    red_noise,
)
from training.weather import Weather

YEARS = range(2012, 2027)
_WESTERN = (
    "AT AU-NSW BE BR CA-ON CH-ZH CZ DE-NW DK FI FR GB-ENG IE IT MX NL NO NZ PT SE SK US US ZA"
)
_OTHERS = "JP KR TR TH TW"


@dataclass
class Calendar:
    """A site's days. Each array is (days,)."""

    dates: IntArray
    """Days since 1970."""
    holiday: FloatArray
    keeps_christmas: bool

    @property
    def weekday(self) -> IntArray:
        """From 0 for Monday."""
        return (self.dates + 3) % 7


@cache
def public_holidays(place: str) -> IntArray:
    """The holidays of a country or region, such as GB-ENG, in days since 1970."""
    country, _, region = place.partition("-")
    listed = holidays.country_holidays(country, region or None, YEARS)
    return np.array(sorted(listed), "M8[D]").astype(np.int64)


def random_calendar(rng: Random, dates: IntArray) -> Calendar:
    """The calendar of a random country."""
    is_western = rng.random() < 0.88
    place = str(rng.choice((_WESTERN if is_western else _OTHERS).split()))
    return Calendar(dates, 1.0 * np.isin(dates, public_holidays(place)), is_western)


def idleness(rng: Random, calendar: Calendar, saturday: float, surprises: float) -> FloatArray:
    """(days,) How far each day is from a working day (0) towards a Sunday (1), or beyond.

    `surprises` is the share of days that are taken off although no calendar says so.
    """
    days, weekday, holiday = len(calendar.dates), calendar.weekday, calendar.holiday > 0
    idle = np.array([0, 0, 0, 0, rng.uniform(0, 0.3) ** 2, saturday, 1])[weekday]
    off = holiday | (weekday >= 5)
    # Some holidays are kept by all, and some by few.
    kept = np.where(rng.random(days) < rng.choice([0.03, 0.3]), rng.uniform(0, 0.6, days), 1)
    depth = rng.uniform(0.75, 1.15) * kept * rng.normal(1, 0.08, days)
    idle = np.where(holiday, np.maximum(idle, depth) + 0.08 * (weekday >= 5), idle)
    extra = (np.roll(off, 1) & np.roll(off, -1)) * rng.uniform(0.1, 0.6)
    beside = np.roll(holiday, 1) | np.roll(holiday, -1)
    extra = np.maximum(extra, beside * rng.uniform(0, 0.2)) * rng.uniform(0.5, 1.5, days)
    extra = np.maximum(extra, (rng.random(days) < surprises) * rng.uniform(0.3, 1.1, days))
    idle = idle + extra * np.maximum(1 - idle, 0.2)
    if not calendar.keeps_christmas:
        return np.asarray(idle)
    date, sundays = month_and_day(calendar.dates), easter_sundays()
    from_easter = calendar.dates - sundays[sundays.searchsorted(calendar.dates - 100)]
    lull = rng.uniform(0.2, 0.8) * ((date >= 1224) | (date <= 101))
    lull += rng.uniform(0, 0.25) * ((date >= 1222) | (date <= 105))
    lull += rng.uniform(0.1, 0.3) * np.isin(date, (1224, 1226, 1231))
    lull += rng.uniform(0, 0.5) ** 2 * 2 * ((from_easter >= -3) & (from_easter <= 2))
    idle = idle + lull * np.maximum(1 - idle, 0.25) * rng.uniform(0.85, 1.15, days)
    feast = np.isin(date, (1225, 101)) | (from_easter == 0)
    return np.asarray(np.where(feast, np.maximum(idle, rng.uniform(1, 1.5)), idle))


def through_the_day(rng: Random, by_day: FloatArray) -> FloatArray:
    """(days, 24) A day's character, which takes over only in its early morning."""
    hours = np.repeat(by_day, 24)
    return lagged(np.roll(hours, rng.integers(0, 5)), rng.uniform(0.5, 3)).reshape(-1, 24)


def public_week(rng: Random, calendar: Calendar) -> FloatArray:
    """The logarithm of the factor by which weekends and holidays change a region's load."""
    saturday, depth = rng.uniform(0.35, 1), rng.uniform(0.02, 0.26)
    idle = idleness(rng, calendar, saturday, 0.004)
    late_start = rng.uniform(0.2, 0.9) * bump(rng.uniform(6.5, 8.5), rng.uniform(1.2, 2.2))
    daytime = rng.uniform(-0.3, 0.6) * bump(rng.uniform(12, 16), 3.5)
    change = -depth * (rng.uniform(0.2, 0.7) + late_start + daytime + 0.06 * daily_curves(rng, 1))
    # Saturday's shops and Sunday's evening have shapes of their own, and holidays share Sunday's.
    kind = np.where(idle > max(saturday, 0.8), 6, calendar.weekday)
    own = daily_curves(rng, 7) * np.array([1, 0.3, 0.3, 0.3, 1.2, 2, 2])[:, None]
    own[4] -= 2 * rng.random() * bump(19, 3)
    own[6] += 3 * rng.random() * bump(22, 3)
    return np.asarray(through_the_day(rng, idle) * change + (0.002 + 0.03 * depth) * own[kind])


def _wandering(rng: Random, days: int, white: float) -> FloatArray:
    """Noise of about unit size, mixed from many memories. `white` is the part with none."""
    sizes = rng.dirichlet([0.6, 1, 1, 1]) ** 0.5
    noise = sizes[0] * hourly_noise(rng, days, log_uniform(rng, 1, 4))
    noise += sizes[1] * lagged(hourly_noise(rng, days, log_uniform(rng, 5, 15)), 1.5)
    noise += sizes[2] * lagged(hourly_noise(rng, days, log_uniform(rng, 25, 90)), 3)
    noise += sizes[3] * drifting_curves(rng, days, log_uniform(rng, 0.3, 5))
    # At a few sites little lasts from one hour to the next.
    noise *= rng.choice([1, rng.uniform(0, 0.4)], p=[0.88, 0.12])
    noise += white * rng.standard_t(rng.uniform(3, 12), (days, 24))
    unrest = rng.uniform(0, 0.45) * red_noise(rng, days, log_uniform(rng, 1, 20))
    return np.asarray(noise * np.exp(unrest + 0.22 * daily_curves(rng, 1)))


def _slow_change(rng: Random, days: int, size: float) -> FloatArray:
    """The logarithm of a drift in level and shape, over weeks and seasons."""
    level = log_uniform(rng, 0.3, 3) * lagged(
        hourly_noise(rng, days, log_uniform(rng, 300, 3e3)), 50
    )
    shape = log_uniform(rng, 0.2, 1) * drifting_curves(rng, days, log_uniform(rng, 15, 120), 0.8)
    season = np.sin(np.arange(days)[:, None] / 58.1 + rng.uniform(0, 7))
    return np.asarray(size * (level + shape + season * rng.random() * (2 + daily_curves(rng, 1))))


def heating_and_cooling(rng: Random, weather: Weather, activity: FloatArray) -> FloatArray:
    """The load that follows the weather. `activity` scales it from hour to hour."""
    air, days = weather.temperature, len(weather.temperature)
    memories = (0.5, log_uniform(rng, 1.5, 7), log_uniform(rng, 18, 70))
    shares = rng.dirichlet([1.5, 1.8, 1])
    felt = sum(share * lagged(air, hours) for share, hours in zip(shares, memories, strict=True))
    felt = felt + rng.uniform(0.1, 1.1) * hourly_noise(rng, days, log_uniform(rng, 5, 50))
    felt = felt + rng.uniform(0, 2) ** 2 * lagged(weather.sun, 2)
    chill, sultry = rng.uniform(0, 0.5) ** 2 * weather.wind, rng.uniform(0, 1) * weather.humidity
    bend = rng.uniform(1.2, 3)
    cold = bend * np.logaddexp(0, (rng.uniform(9, 18) - felt + chill) / bend) / 8
    hot = bend * np.logaddexp(0, (felt + sultry - rng.uniform(15, 25)) / bend) / 8
    # Plant that runs flat out can draw no more.
    flat_out = log_uniform(rng, 1.5, 8)
    hot = flat_out * np.tanh(hot ** rng.uniform(0.9, 1.4) / flat_out)
    shapes = np.exp(rng.uniform(0.08, 0.3) * daily_curves(rng, 2))
    heating = log_uniform(rng, 0.01, 0.45) * cold ** rng.uniform(0.9, 1.3) * shapes[0]
    cooling = log_uniform(rng, 0.015, 0.6) * hot * shapes[1] * (0.7 + 0.6 * bump(17, 5))
    habit = np.exp(rng.uniform(0, 0.2) * red_noise(rng, days, log_uniform(rng, 5, 60)))
    return np.asarray((heating + cooling) * habit * activity)


def _households(rng: Random, weather: Weather) -> FloatArray:
    """The daily shape of many homes and shops, with lights that follow the dusk and the clouds."""
    shape = rng.uniform(0, 0.5) * bump(rng.uniform(17.5, 21), rng.uniform(1.5, 3))
    shape += rng.uniform(0, 0.3) * bump(rng.uniform(7, 11), rng.uniform(1, 2))
    awake = opening_hours(rng.uniform(5.5, 8), rng.uniform(14, 17), rng.uniform(0.5, 1.3))
    shape += rng.uniform(0.05, 0.5) * awake + 0.04 * daily_curves(rng, 1)[0]
    if rng.random() < 0.2:
        shape += rng.uniform(0, 0.4) * opening_hours(rng.integers(22, 26), rng.uniform(1, 5), 0.3)
    dark = np.exp(-weather.sun / rng.uniform(0.03, 0.25))
    return np.asarray(0.8 + shape + rng.uniform(0, 0.4) ** 2 * awake * dark)


def region(rng: Random, calendar: Calendar, weather: Weather) -> FloatArray:
    """A country, a town or a feeder: smooth, and the noisier the smaller it is."""
    days, size = len(calendar.dates), log_uniform(rng, 0.005, 0.06)
    week = np.exp(public_week(rng, calendar))
    load = _households(rng, weather) * week * np.exp(_slow_change(rng, days, 0.012 + size / 3))
    load += rng.choice([0.25, 1]) * heating_and_cooling(rng, weather, week ** rng.uniform(0, 1.5))
    return np.asarray(load * np.exp(size * _wandering(rng, days, rng.random() * (0.1 + 12 * size))))


def building(rng: Random, calendar: Calendar, weather: Weather) -> FloatArray:
    """An office, school or shop, whose plant runs to a timetable."""
    days, size = len(calendar.dates), log_uniform(rng, 0.01, 0.15)
    idle = idleness(rng, calendar, min(rng.uniform(0.2, 2.5), 1), rng.choice([0.004, 0.02]))
    is_open = 1 - idle.clip(0, 1.05)[:, None] * min(rng.uniform(0.1, 2.5), 1)
    for _ in range(rng.poisson(days / 200)):
        first = rng.integers(days)
        is_open[first : first + int(log_uniform(rng, 5, 70))] *= rng.uniform(0.3, 0.9)
    start, hours = rng.uniform(5.5, 9.5), rng.uniform(7, 15)
    own = rng.choice([0, 0.3, 1]) * rng.standard_normal((2, 7, 1))[:, calendar.weekday]
    own += rng.uniform(0, 0.7) * rng.standard_normal((2, days, 1))
    people = opening_hours(start + own[0] / 3, hours + own[1], rng.uniform(0.4, 1.4)) * is_open
    people *= np.exp(rng.uniform(0.02, 0.2) * red_noise(rng, days, log_uniform(rng, 0.3, 8)))
    people *= np.exp(rng.uniform(0, 0.12) * rng.standard_normal((7, 1)))[calendar.weekday]
    timetable = opening_hours(np.round(start - rng.uniform(0, 3)), np.round(hours + 3), 0.15)
    runs = (calendar.weekday[:, None] < rng.choice([5, 5, 6, 7])) if rng.random() < 0.4 else is_open
    plant = timetable * runs
    load = (
        1 + log_uniform(rng, 0.1, 2) * people + rng.choice([0, log_uniform(rng, 0.05, 1)]) * plant
    )
    load += heating_and_cooling(rng, weather, 0.6 + rng.uniform(0, 1.5) * plant) * rng.random()
    noise = _wandering(rng, days, rng.uniform(0.1, 1)) * (0.6 + rng.uniform(0, 1.2) * people)
    return np.asarray(load * np.exp(size * noise + _slow_change(rng, days, 0.02 + size / 4)))


def homes(rng: Random, calendar: Calendar, weather: Weather) -> FloatArray:
    """From one home to a street: appliances that come on at random, and weeks away."""
    days, count = len(calendar.dates), log_uniform(rng, 1, 60)
    off = idleness(rng, calendar, rng.uniform(0.7, 1), 0.01).clip(0, 1)[:, None]
    rate = _households(rng, weather) ** rng.uniform(1.5, 3) * np.exp(0.2 * daily_curves(rng, 1))
    rate *= np.exp(off * (rng.uniform(0, 0.5) * bump(12, 3) - rng.uniform(0, 0.5) * bump(7, 1)))
    rate = rate / rate.mean() + heating_and_cooling(rng, weather, np.ones(1)) * rng.uniform(0.3, 3)
    rate *= np.exp(_slow_change(rng, days, 0.05) + 0.35 / count**0.3 * _wandering(rng, days, 0))
    for first in rng.integers(24 * days, size=rng.poisson(days / 60) * (count < 3)):
        rate.flat[first : first + int(log_uniform(rng, 20, 400))] *= 0.05
    uses = count * rng.uniform(0.7, 2)
    return np.asarray(rng.uniform(0.2, 0.8) + lagged(rng.gamma(uses * rate) / uses, 0.7))


def factory(rng: Random, calendar: Calendar, weather: Weather) -> FloatArray:
    """A few large machines that run in shifts, or for days on end, and stop without notice."""
    days = len(calendar.dates)
    idle = through_the_day(rng, idleness(rng, calendar, rng.uniform(0.3, 1), 0.02))
    load = np.full((days, 24), log_uniform(rng, 0.03, 1.5))
    for _ in range(rng.integers(1, 5)):
        shift = opening_hours(rng.choice([6, 7, 8, 22]), rng.uniform(6, 17), 0.4)
        wish = rng.uniform(0, 2) + rng.choice([0, 1.5, 5]) * (shift - 0.7)
        wish = wish - rng.choice([0, 1, 5]) * idle
        wish += rng.choice([0, 0.7]) * rng.standard_normal((7, 1))[calendar.weekday]
        wish += lagged(hourly_noise(rng, days, log_uniform(rng, 3, 300)), 2)
        load += log_uniform(rng, 0.2, 1) * lagged(1.0 * (wish > 0), 0.6)
    load += 0.2 * heating_and_cooling(rng, weather, np.ones(1))
    noise = log_uniform(rng, 0.015, 0.15) * _wandering(rng, days, rng.uniform(0.3, 1.5))
    return np.asarray(load * np.exp(noise + _slow_change(rng, days, 0.03)))


def generated_demand(rng: Random, calendar: Calendar, weather: Weather) -> FloatArray:
    """The demand of a random kind of site, or of a region with a factory in it."""
    kind = (region, building, homes, factory)[rng.choice(4, p=[0.56, 0.22, 0.12, 0.1])]
    load = kind(rng, calendar, weather)
    if kind is region and rng.random() < 0.12:
        load = load + log_uniform(rng, 0.03, 0.5) * factory(rng, calendar, weather)
    if rng.random() < 0.04:
        # Some sites, such as depots and street lights, draw nothing for much of the day.
        load = np.maximum(load - np.quantile(load, rng.uniform(0.1, 0.6)), 1e-3)
    return np.asarray(load / load.mean())
