"""Check a solar plant's readings against the sun: power at night, a wrong clock, a wrong kind.

Sunrise and sunset depend little on tilt or clouds, and solar noon lies midway between them. So the
readings show their own noon and length of day, and no check here needs a true clock.
"""

import datetime as dt
import re
from dataclasses import dataclass
from importlib.resources import files
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np

from spancast.arrays import DAY, HOUR, MINUTE, BoolArray, FloatArray, IntArray
from spancast.quality.thresholds import (
    DAYS_TO_JUDGE,
    FEWEST_LIT_DAYS,
    HABIT_DAYS,
    HABITUAL_DARK_POWER,
    HIGHEST_LATITUDE,
    LIT,
    POWER_IN_THE_DARK,
    SAME_LEVEL,
    TWILIGHT,
    WRAP_CLEARANCE,
    WRONG_NOON,
)

_YEAR = 365.2425 * DAY
_SLOTS = 48
_SLOT = DAY // _SLOTS
"""The times of day are told apart by the half hour."""
_SUMMER_TIMES = ("Europe/London", "America/New_York", "Australia/Sydney", "Pacific/Auckland")
"""One zone for each of the common rules of when summer time starts and ends."""
_AROUND_A_CHANGE = 28 * DAY
"""Days' noons are compared this near a clock change, since the seasons move them slowly."""


@dataclass
class Daylight:
    """When a plant woke and stopped, with one entry for each day on which it gave power."""

    middles: IntArray
    """The moment midway between waking and stopping."""
    lengths: FloatArray
    """The seconds between them."""

    @classmethod
    def of(cls, middles: IntArray, power: FloatArray) -> Self:
        """Find each day's first and last reading with power. `middles` are the readings' midpoints.

        They are in order, in seconds from 1970, and those of the night may be missing. Days are
        split at the plant's own midnight, half a day from its power-weighted mean time of day.
        """
        lit = middles[power > LIT * np.quantile(power, 0.99)]
        days = (lit - round(circular_mean(middles, np.maximum(power, 0))) + DAY // 2) // DAY
        _, first, counts = np.unique(days, return_index=True, return_counts=True)
        woke, stopped = lit[first], lit[first + counts - 1]
        # The sun rose about midway through the first lit reading.
        return cls((woke + stopped) // 2, (stopped - woke).astype(float))

    @property
    def noons(self) -> FloatArray:
        """Each day's mean solar noon, as a moment, by Spencer's (1971) equation of time."""
        turn = 2 * np.pi * self.middles / _YEAR
        ahead = 0.001868 * np.cos(turn) - 0.032077 * np.sin(turn)
        ahead -= 0.014615 * np.cos(2 * turn) + 0.040849 * np.sin(2 * turn)
        return np.asarray(self.middles + ahead * DAY / (2 * np.pi))

    def noon(self) -> float:
        """Mean solar noon in seconds after midnight, from the middle half of the days' noons."""
        rough = circular_mean(self.middles, np.ones(len(self.middles)))
        return float(rough + _midmean(around_zero(self.noons - rough))) % DAY


def power_in_the_dark(
    middles: IntArray, values: FloatArray, first: int, step: int, peak: float
) -> BoolArray:
    """Which of a solar plant's readings, from index `first` on, show power while the sun was down.

    Noon and the day's length come from the plant's own last two weeks, within what the season
    allows. At a time of night when it usually gives some power, only much more counts. `middles`
    has each reading's midpoint and `step` its length, in seconds. `peak` is the usual highest
    power.
    """
    found = values[first:] > POWER_IN_THE_DARK * peak
    if not found.any():
        return found
    power = np.where((values > LIT * peak) & (values < WRAP_CLEARANCE * peak), values, 0)
    days, slots = middles // DAY - middles[0] // DAY, middles % DAY // _SLOT
    cells, size = (days + HABIT_DAYS) * _SLOTS + slots, (days[-1] + HABIT_DAYS + 1) * _SLOTS
    # (days asked about, the days before each, times of day)
    before = np.arange(days[first], days[-1] + 1)[:, None] + np.arange(1, HABIT_DAYS)
    earlier = np.bincount(cells, power, size).reshape(-1, _SLOTS)[before]
    times = _SLOT * (np.arange(_SLOTS) + 0.5)
    noons = np.angle(earlier.sum(axis=1) @ np.exp(2j * np.pi * times / DAY)) * DAY / (2 * np.pi)
    from_noon = np.abs(around_zero(times - noons[:, None]))
    lit_days = np.count_nonzero(earlier.any(axis=2), axis=1)[:, None]
    is_usually_lit = 2 * np.count_nonzero(earlier, axis=1) > lit_days
    longest = _longest_half_day(DAY * (middles[0] // DAY + before[:, -1:] - HABIT_DAYS))
    half_day = np.max(from_noon * (is_usually_lit & (from_noon <= longest)), 1, keepdims=True)
    is_night = from_noon > np.maximum(half_day, DAY / 2 - longest) + TWILIGHT + step / 2
    least = np.where(is_usually_lit, HABITUAL_DARK_POWER, POWER_IN_THE_DARK) * peak
    least[~is_night | (lit_days < FEWEST_LIT_DAYS)] = np.inf
    return np.asarray(values[first:] > least[days[first:] - days[first], slots[first:]])


def _longest_half_day(moments: IntArray) -> FloatArray:
    """The most seconds from noon to sunset that any plant can have on these dates.

    That is at `HIGHEST_LATITUDE`, in the hemisphere that has summer, by Cooper's formula for the
    declination. Day 79 is the March equinox.
    """
    declination = np.radians(23.45) * np.sin(2 * np.pi * (moments - 79 * DAY) / _YEAR)
    slope = np.tan(np.radians(HIGHEST_LATITUDE)) * np.abs(np.tan(declination))
    return np.asarray(np.arccos(-slope) * (DAY / (2 * np.pi)))


def wrong_kind(middles: IntArray, values: FloatArray, is_solar: bool) -> str | None:
    """Why readings cannot be a solar plant's or, if not `is_solar`, a wind farm's; else None.

    The answer is a phrase such as "give power all night". It comes from the 10%, 50% and 90%
    quantiles of each hour of the day, as shares of the peak, and needs a week of readings.
    `middles` are the readings' times in seconds.
    """
    hours = middles % DAY // HOUR
    enough = np.flatnonzero(np.bincount(np.unique(middles // HOUR) % 24) >= DAYS_TO_JUDGE)
    if not len(enough) or (peak := np.quantile(values, 0.99)) <= 0:
        return None
    shares = [np.quantile(values[hours == hour], [0.1, 0.5, 0.9]) / peak for hour in enough]
    low, middle, high = np.transpose(shares)
    if is_solar:
        is_never_dark = middle.min() > HABITUAL_DARK_POWER
        is_never_dark |= high.min() > 2 * HABITUAL_DARK_POWER * high.max()
        return "give power all night" if len(enough) == 24 and is_never_dark else None
    dark_hours = np.count_nonzero(high < SAME_LEVEL) + 24 - len(enough)
    # A wind farm that stops every night, for noise or bats, goes from nothing to its usual power.
    dim_hours = np.count_nonzero((high >= SAME_LEVEL) & (high < 0.5 * high.max()))
    if dark_hours >= 4 and dim_hours >= 2 and low.max() > SAME_LEVEL:
        return "rise and set with the sun"
    is_regular = np.ptp(middle) > 0.6 * np.median(high - low)
    return "never fall near zero, as a load's" if low.min() > 0.3 and is_regular else None


def summer_time(daylight: Daylight) -> str | None:
    """A zone whose summer time the stamps follow, though they name none; else None.

    The plant's noon then moves by an hour on the day on which that zone's clocks change.
    """
    late, best, least = around_zero(daylight.noons - daylight.noon()), None, 0.0
    for zone in _SUMMER_TIMES:
        ahead, gain, moves = _offsets(zone, daylight.middles), 0.0, []
        for change in daylight.middles[1:][np.diff(ahead) != 0]:
            near = np.abs(daylight.middles - change) <= _AROUND_A_CHANGE
            noons, is_summer = late[near], ahead[near] > ahead.min()
            if min(is_summer.sum(), (~is_summer).sum()) >= DAYS_TO_JUDGE:
                moves.append(_midmean(noons[is_summer]) - _midmean(noons[~is_summer]))
                gain += _scatter(noons) - _scatter(noons - HOUR * is_summer)
        if moves and np.mean(moves) > WRONG_NOON and gain > least:
            best, least = zone, gain
    return best


def clock_fault(
    daylight: Daylight,
    offsets: IntArray,
    has_zone: bool,
    location: tuple[float, float],
    step: int,
) -> str | None:
    """A warning if the readings' noon is well off the sun's at `location`; otherwise None.

    That must be so in a fifth of the last year's fortnights. The text names the time zones that
    would fit, or a longitude of the other sign. `offsets` has the seconds by which the stamps were
    ahead of UTC on each day, `has_zone` says whether they named a zone, and `step` is in seconds.
    """
    recent = np.flatnonzero(daylight.middles > daylight.middles[-1] - _YEAR)
    if len(recent) < DAYS_TO_JUDGE:
        return None
    # Clouds move a single day's noon, so days are judged by the fortnight.
    noons, spans = daylight.noons, np.array_split(recent, max(len(recent) // 14, 1))
    days = [span[len(span) // 2] for span in spans]
    late = np.array([_lateness(noons[span], location[1]) for span in spans])
    wrong = np.abs(late) > WRONG_NOON
    if wrong.mean() < 0.2:
        return None
    zones = _fitting_zones(daylight.middles[days], offsets[days] + late, location)
    if not has_zone:
        return f"The stamps name no time zone. By the sun at --location, pass --tz {zones}."
    usual = float(np.median(late[wrong]))
    if abs(location[1]) > 5 and abs(_lateness(noons[recent], -location[1])) < WRONG_NOON:
        advice = f"A longitude of {-location[1]:g} would fit: west of Greenwich is negative."
    else:
        advice = f"Without any offset of their own, the stamps would fit --tz {zones}."
    if step == HOUR and round(usual / HOUR) == 1 and wrong.all():
        advice += " If they name the end of each hour, pass --stamps end instead."
    return (
        f"The readings' clock disagrees with the sun at --location: their noon comes about "
        f"{abs(round(2 * usual / HOUR)) / 2:g} h {'late' if usual > 0 else 'early'}"
        f"{'' if wrong.mean() > 0.9 else ' for part of the year'}. {advice}"
    )


def _lateness(noons: FloatArray, longitude: float) -> float:
    """The seconds by which these days' noon comes after the sun's at this longitude."""
    late = noons - noon_at(longitude)
    return float(around_zero(late[:1] + _midmean(around_zero(late - late[0])))[0])


def _fitting_zones(moments: IntArray, offsets: FloatArray, location: tuple[float, float]) -> str:
    """Up to three time zones, joined by "or", that best match these offsets from UTC.

    `offsets` are in seconds, one at each of the `moments`. The candidates are the zones near
    `location`, and one fixed offset.
    """
    solar = location[1] / 360 * DAY
    usual = round(float(solar + np.median(around_zero(offsets - solar))) / HOUR)
    usual = min(max(usual, -12), 14)
    candidates = {zone: _offsets(zone, moments) for zone in _zones_near(*location)}
    candidates[fixed := f"UTC{usual:+d}" if usual else "UTC"] = np.array(usual * HOUR)
    errors = {zone: np.abs(around_zero(own - offsets)).mean() for zone, own in candidates.items()}
    fitting = [zone for zone, error in errors.items() if error < min(errors.values()) + 3 * MINUTE]
    return " or ".join([*fitting[:-1][:2], fixed] if fixed in fitting else fitting[:3])


def _zones_near(latitude: float, longitude: float) -> list[str]:
    """The dozen nearest zones, by their chief cities. zone.tab has those as ±DDMM[SS]±DDDMM[SS]."""
    table = files("tzdata.zoneinfo").joinpath("zone.tab").read_text("utf-8")
    rows = re.findall(r"^\w\w\t([+-]\d\d)\d+([+-]\d{3})\d+\t(\S+)", table, re.M)
    north, east = np.radians(np.array([row[:2] for row in rows], float)).T
    here = np.radians(latitude)
    turn = np.cos(east - np.radians(longitude))
    closeness = np.sin(here) * np.sin(north) + np.cos(here) * np.cos(north) * turn
    return [rows[at][2] for at in np.argsort(-closeness)[:12]]


def _offsets(zone: str, moments: IntArray) -> FloatArray:
    """The seconds by which a zone is ahead of UTC at each moment."""
    local = (dt.datetime.fromtimestamp(moment, ZoneInfo(zone)) for moment in moments.tolist())
    return np.array([(one.utcoffset() or dt.timedelta()).total_seconds() for one in local])


def noon_at(longitude: float) -> float:
    """Mean solar noon, in seconds after midnight in UTC."""
    return DAY * (0.5 - longitude / 360) % DAY


def circular_mean(moments: IntArray, weights: FloatArray) -> float:
    """The weighted mean time of day, in seconds after midnight."""
    turn = 2 * np.pi / DAY
    return float(np.angle(np.sum(weights * np.exp(1j * turn * (moments % DAY)))) / turn % DAY)


def around_zero(differences: FloatArray) -> FloatArray:
    """Differences between times of day, brought within half a day of zero."""
    return (differences + DAY / 2) % DAY - DAY / 2


def _midmean(values: FloatArray) -> float:
    """The mean of the middle half, which resists outliers and still averages coarse values."""
    quarter = len(values) // 4
    return float(np.sort(values)[quarter : len(values) - quarter].mean())


def _scatter(values: FloatArray) -> float:
    """The sum of the absolute deviations from the median."""
    return float(np.abs(values - np.median(values)).sum())
