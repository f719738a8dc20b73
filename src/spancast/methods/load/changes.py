"""Finds lasting changes in a load, and words them for the user.

The network follows a new pattern or a moved clock by itself, so those are only reported. It takes a
week to trust a step in the level, so such a step is also taken out of the history.
"""

import numpy as np

from spancast.arrays import HOUR, BoolArray, FloatArray, IntArray, known_mean
from spancast.methods.load.days import LevelStep
from spancast.methods.load.network import NetworkState
from spancast.models.loadnet.inputs import DAY_OFF, HOLIDAY, LAGS, QUIET_WORKDAY

_FEWEST_HOURS = 12
"""A step must have lasted this long."""
_LEAST_STEP, _LEAST_JUMP = 3, 2.5
"""A step must be so many times the median departure from like days, and so many times the 95th
percentile of its changes over two hours. So a site that often jumps has no steps."""
_LEAST_SHARE, _DEEPEST_BRIEF_FALL = 0.12, 0.6
"""As shares of the load. A smaller step is left to the network."""
_ABRUPT, _MOST_AROUND = 0.75, 0.4
"""The first share of a step must come within two hours, and the five hours around those may
add only the second share of that jump."""
_NEW_SHARE = 0.5
"""This share of a step must also show against the same hours of the weeks before."""
_NEAR_ZERO = 0.15
"""Load under this share of its high is near zero: its changes are amounts, and not shares."""
_LEAST_CHANGE = 4
"""Another change must be this many times the usual difference from one week to the next."""
_MOST_LEFT = 0.35
"""A description must leave at most this share of the squared change unexplained."""


def _is_holiday(calendar: FloatArray) -> BoolArray:
    """Which days are holidays, or working days that many take off."""
    return np.asarray(calendar[:, [HOLIDAY, QUIET_WORKDAY]].any(axis=1))


def _last_weeks(site: NetworkState) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The last three weeks' load without and with the weather's effect, and their calendar.

    The load (LAGS, 24) is NaN where it was not read.
    """
    past = site.past()
    plain = site.unit * np.where(past.seen[0] > 0, past.plain_load[0], np.nan).astype(np.float64)
    return plain, plain + site.unit * past.effects[0].mean(axis=0), past.calendar[0]


def new_level_step(site: NetworkState) -> LevelStep | None:
    """A large step in the level that came within the last three days, at once, and still holds.

    It is the least-squares change point in the last week's departures from like days.
    """
    errors = site.last_errors().ravel()
    # On most days this test ends the search: the last hours are close to their like days.
    sizes = np.sort(np.abs(errors[:-48]))
    median = (sizes[len(sizes) // 2 - 1] + sizes[len(sizes) // 2]) / 2
    if abs(errors[-6:].sum()) / 6 <= (_LEAST_STEP - 1) * median:
        return None
    plain, load, calendar = _last_weeks(site)
    # A holiday may explain a fall, but no rise.
    is_explained = _is_holiday(calendar[-7:]).repeat(24) & (errors < 0)
    hours = np.flatnonzero(~np.isnan(load[-7:]).ravel() & ~is_explained)
    # Until the week has been seen once before, a weekend would pass for a step.
    if len(hours) < 4 * 24 or np.count_nonzero(~np.isnan(load[:-7])) < 5 * 24:
        return None
    load, errors = load[-7:].ravel()[hours], errors[hours]
    expected = load - errors
    is_a_share = expected.min() > _NEAR_ZERO * expected.max() > 0
    unit = expected if is_a_share else np.ones(len(hours))
    departures, counts = errors / unit, np.arange(len(hours), 0, -1)
    means = np.cumsum(departures[::-1])[::-1] / counts
    first = int((means**2 * counts).argmax())
    size, since = float(means[first]), departures[first:]
    if not _FEWEST_HOURS <= len(since) <= 3 * 24:
        return None
    # A deep fall is mostly an outage, until it has lasted a day.
    deepest = _NEAR_ZERO - 1 if len(since) >= 24 else -_DEEPEST_BRIEF_FALL
    is_in_range = not is_a_share or (abs(size) > _LEAST_SHARE and size > deepest)
    # For two days, a fall that a day off would make may be a holiday that no calendar marks.
    workday, _, sunday = site.unit * site.past().profiles[0, :, :, 0].mean(axis=1)
    may_be_a_holiday = len(since) <= 48 and 1.3 * (sunday - workday) < errors[first:].mean() < 0
    if may_be_a_holiday or not (is_in_range and _is_a_step(departures, load / unit[first], first)):
        return None
    if _is_weekly(plain, hours[first:], float(errors[first:].mean())):
        return None
    # Departures last for hours, so about half of those just before the step are still there.
    lasting = float(departures[first - 7 : first - 1].mean()) / 2
    size = (1 + size) / (1 + lasting) - 1 if is_a_share else size - lasting
    hour = 24 * (site.today - 7) + int(hours[first])
    step = LevelStep(hour, factor=1 + size) if is_a_share else LevelStep(hour, amount=size)
    if site.steps and not (last := site.steps[-1]).undoes_last and hour - last.hour < 7 * 24:
        back = 1 / last.factor - 1 if is_a_share else -last.amount
        if abs(size - back) < abs(back) / 2:
            return LevelStep(hour, 1 / last.factor, -last.amount, undoes_last=True)
    return step


def _is_weekly(load: FloatArray, hours: IntArray, departure: float) -> bool:
    """Whether the load was much the same in these `hours` of the last week as a week or two before.

    Like days may miss a deep weekend every week, and that `departure` from them is then no step.
    """
    *earlier, last = load.reshape(-1, 7 * 24)[:, hours]
    changes = known_mean(last - np.array(earlier), axis=1) / departure
    return bool(known_mean(changes) < _NEW_SHARE)


def _is_a_step(departures: FloatArray, load: FloatArray, first: int) -> bool:
    """Whether the hourly `departures` from like days rose or fell at once at the place `first`.

    The change must be large for this site, and must still hold. `load` is in the same unit.
    """
    before, since = departures[:first], departures[first:]
    size = float(since.mean())
    is_large = abs(size) > max(
        _LEAST_STEP * np.median(np.abs(before)),
        _LEAST_JUMP * np.quantile(np.abs(before[2:] - before[:-2]), 0.95),
    )
    if not (is_large and _explains(size, since) and _explains(size, since[-_FEWEST_HOURS // 2 :])):
        return False
    # Weather and holidays change the load gradually, or only keep it from rising as it would have.
    jump, own_jump = (
        ((x[first : first + 2] - x[first - 2 : first]) / size).max() for x in (departures, load)
    )
    around = (departures[first + 3] - departures[first - 4]) / size - jump
    return bool(jump > _ABRUPT and own_jump > _ABRUPT / 2 and around < _MOST_AROUND * jump)


def _step_sentence(step: LevelStep) -> str:
    """The note that tells the user of a step."""
    change = step.amount or step.factor - 1
    size = f"{abs(change):.3g}" if step.amount else f"{abs(change):.0%}"
    moment = np.datetime64(step.hour * HOUR, "s").item()
    return (
        f"The load {'rose' if change > 0 else 'fell'} by {size} at {moment:%Y-%m-%d %H:%M}, and "
        "has stayed there. The forecast follows the change."
    )


def recent_change(site: NetworkState) -> str | None:
    """A step in the level, a clock that moved or a new pattern within the last week, if any.

    Each hour is compared with the same hour a week before, both freed of the weather's effect.
    Holidays and the days near them are left out.
    """
    if site.steps and (step := site.steps[-1]).hour >= 24 * (site.today - 7):
        return None if step.undoes_last else _step_sentence(step)
    plain, load, calendar = _last_weeks(site)
    plain[_is_holiday(calendar)] = np.nan
    earlier, changes = np.split(plain[7:] - plain[:-7], [LAGS - 14])
    if min(np.count_nonzero(~np.isnan(x)) for x in (earlier, changes)) < 2 * 24:
        return None
    noise = float(max(np.nanmean(np.abs(earlier)), 1e-3 * np.nanmean(np.abs(load))))
    first_day = site.today - 7
    sentence = _clock_change(changes, plain[-14:-7], noise, first_day) or _new_pattern(
        changes, calendar[-7:, DAY_OFF] > 0, noise, first_day
    )
    return sentence and f"{sentence}. The forecast follows the change."


def _explains(fitted: FloatArray | float, changes: FloatArray) -> BoolArray:
    """Whether a description accounts for most of the changes along the last axis."""
    left, whole = np.nansum(np.square([changes - fitted, changes]), axis=-1)
    return np.asarray(left < _MOST_LEFT * whole)


def _clock_change(
    changes: FloatArray, before: FloatArray, noise: float, first_day: int
) -> str | None:
    """A sentence if the last two to six days repeat the week before, an hour earlier or later.

    `changes` (7, 24) is the week from `first_day` less the week before, whose load is `before`.
    `noise` is the usual size of such a change, which the move must pass by far.
    """
    for hours, way in ((1, "later"), (-1, "earlier")):
        moved = np.roll(before, hours, axis=1) - before
        count = int(np.cumprod(_explains(moved, changes)[::-1]).sum())
        if 2 <= count < 7 and np.nanmax(np.abs(moved[-count:])) > _LEAST_CHANGE * noise:
            date = np.datetime64(first_day + 7 - count, "D")
            return f"Since {date} the load has run an hour {way}. If clocks changed, check --tz"
    return None


def _new_pattern(
    changes: FloatArray, is_off: BoolArray, noise: float, first_day: int
) -> str | None:
    """A sentence if the last two or more working days, or days off, share a large change in shape.

    `changes` (7, 24) is the week from `first_day` less the week before, and `noise` the usual size
    of such a change. The hours named are those around its peak that have 30% of it or more.
    """
    for off, kind in ((False, "working days"), (True, "days off")):
        days = np.flatnonzero((is_off == off) & ~np.isnan(changes).any(axis=1))
        latest = changes[days[-1:]].ravel()
        if len(days) < 2 or np.abs(latest).max() < 2 * _LEAST_CHANGE * noise:
            continue
        count = int(np.cumprod(_explains(latest, changes[days[::-1]])).sum())
        if count >= 2:
            peak = int(np.abs(latest).argmax())
            outside = np.flatnonzero(latest / latest[peak] < 0.3)
            start, stop = outside[outside < peak].max(initial=-1), outside[outside > peak]
            span = f"from {start + 1:02}:00 to {stop.min(initial=24):02}:00"
            date, way = np.datetime64(first_day + int(days[-count]), "D"), latest[peak] > 0
            return (
                f"Since {date}, {kind} have had a new pattern: {('less', 'more')[int(way)]} {span}"
            )
    return None
