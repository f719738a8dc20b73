"""Values that have turned to another unit without a header saying so.

Power goes wrong by powers of a thousand, in readings, plans and vendors' files. Temperatures and
speeds go wrong by the conversions in `weather.names`, and are still possible in the other unit.
"""

from functools import cache
from itertools import permutations

import numpy as np

from spancast.arrays import DAY, BoolArray, FloatArray, IntArray
from spancast.quality.codes import is_sentinel
from spancast.quality.thresholds import (
    BREEZE,
    DISTINCT_FACTOR,
    ENOUGH_TO_JUDGE,
    FEWEST_CHANGED,
    FEWEST_COMPARED,
    LONGEST_REST,
    OTHER_UNIT,
    OVER_CAP,
    OVERSIZED_PLAN,
    RARE,
    SAME_LEVEL,
    SPEED_JUMP,
    STEADY_WIND,
    TEMPERATURE_JUMP,
    THOUSANDTH,
    UNHEARD_OF,
    UNIT_EVIDENCE,
    ZERO_FOR_NONE,
)
from spancast.quality.weather import WIND, Column
from spancast.weather.names import DEW_POINT, TEMPERATURES, Quantity

Conversion = list[float]
"""The factor and the offset that lead back to the unit on which the model was fitted."""

_BLOCK = 24
"""Rows of weather that are judged together, so that a daily cycle averages out."""
_MOST_USUAL = 2000
"""Earlier rows that show how a column usually moves. Older ones are of another season."""
_RUNNING = 0.1
"""Share of a site's size above which it is plainly at work."""


def power_of_thousand(values: FloatArray, reference: FloatArray) -> float:
    """The power of 1,000 by which `values` must be multiplied to have the size of `reference`."""
    ratio = (np.abs(reference).mean() + 1e-12) / (np.abs(values).mean() + 1e-12)
    return float(1000.0 ** np.clip(np.round(np.log10(ratio) / 3), -3, 3))


def readings_unit_change(
    known: FloatArray, places: IntArray, values: FloatArray, size: float, step: int, is_dead: bool
) -> str | None:
    """Whether new readings are a thousand times "larger" or "smaller" than the site's; else None.

    They are judged together with any tiny or huge readings at the end of `known`, so that a feed of
    one row at a time is caught too. `places` are their indices in `known`, and `size` is the site's
    largest reading. `is_dead` says that the last known reading is flagged as a dead meter's: tiny
    readings after it are not followed, so they need no refusal.
    """
    magnitudes = np.abs(values)
    if magnitudes.max() <= OTHER_UNIT * size and magnitudes.min() > THOUSANDTH * size:
        return None
    overlap = places < len(known)
    old = known[places[overlap]]
    again, old = (one[np.abs(old) > SAME_LEVEL * size] for one in (values[overlap], old))
    # Known readings have come again, a thousand times smaller.
    if len(old) and not (again == old).any() and np.isclose(1000 * again, old, rtol=0.01).any():
        return "smaller"
    # Readings that fill an old gap stay tiny for longer than any calm.
    filling = magnitudes[overlap][np.isnan(known[places[overlap]])]
    outlasts_a_calm = len(filling) * step > 2 * LONGEST_REST and _are_several(filling)
    if outlasts_a_calm and _RUNNING * size < 1000 * filling.max() <= 1000 * THOUSANDTH * size:
        return "smaller"
    settled, new = _end_of_ordinary(known, size), values[~overlap]
    odd = known[settled:][~np.isnan(known[settled:])]
    continued = np.concatenate([odd, new]) if len(new) else new
    for stretch in (values, continued):
        huge = np.abs(stretch) > OTHER_UNIT * size
        if _are_several(stretch[huge]) and huge.mean() > 0.3:
            return "larger"
    if is_dead or not _are_several(continued) or np.abs(continued).max() > THOUSANDTH * size:
        return None
    after_a_gap = not len(odd) and places[~overlap][0] > len(known)
    past = np.append(known[:settled][~np.isnan(known[:settled])], [np.nan] * int(after_a_gap))
    return "smaller" if _are_thousandths(continued, past, size, len(continued) * step) else None


def _are_several(values: FloatArray) -> bool:
    return len(values) >= FEWEST_CHANGED and len(np.unique(values)) >= FEWEST_CHANGED


def _end_of_ordinary(values: FloatArray, size: float) -> int:
    """The index after the last reading that is zero, or neither tiny nor huge beside `size`."""
    sizes = np.abs(values)
    ordinary = (sizes == 0) | ((sizes > THOUSANDTH * size) & (sizes <= OTHER_UNIT * size))
    return int(np.flatnonzero(ordinary).max(initial=-1)) + 1


def _are_thousandths(values: FloatArray, past: FloatArray, size: float, lasted: int) -> bool:
    """Whether tiny readings that have `lasted` some seconds are real ones divided by a thousand.

    A calm gives tiny readings too, so they must either carry on from the last real reading when
    multiplied, or be unlike every calm in the `past`.

    `size` is the site's largest reading.
    """
    if np.nanmin(past, initial=0) < -_RUNNING * size:  # net load has both signs
        values, past = np.abs(values), np.abs(past)
    tiny, running, scaled, before = (
        THOUSANDTH * size,
        _RUNNING * size,
        1000 * values,
        past[-1:].sum(),
    )
    different = len(np.unique(values[values > 0]))
    if np.mean(values > 0) < 0.7 or different < FEWEST_CHANGED:
        return False
    # A plant that is shut down can also drop to a trickle. Once it has, that is believed.
    has_dropped = ((past[:-1] > running) & (past[1:] > 0) & (past[1:] <= tiny)).any()
    if before > running and abs(scaled[0] - before) < 0.5 * before and not has_dropped:
        return True
    # Otherwise they must outlast every calm here and, if power faded into them, swing for a day.
    sudden = not 0 < before < SAME_LEVEL * size and scaled.max() > running
    if not sudden and (lasted < DAY or np.ptp(scaled) < 0.4 * size):
        return False
    varying = (past > 0) & (past <= tiny) & (np.diff(past, prepend=0) != 0)
    longest = np.diff(np.flatnonzero(np.concatenate([[True], ~varying, [True]]))).max() - 1
    return bool(different > 2 * longest + 2)


def cap_unit(
    plan: FloatArray, readings: FloatArray, full: float, earlier: FloatArray, is_limit: bool
) -> str | None:
    """What a cap looks like if it is not power: "a share", "a percentage" or "another unit".

    `readings` stand beside the plan's values, with NaN where there are none. `full` is the plant's
    full power, and `earlier` has the plan's values that were already taken.
    """
    given = (plan > 0) & ~is_sentinel(plan)
    if not given.any():
        return None
    plan, readings, well_above = plan[given], readings[given], 1.1
    top, read = plan.max(), ~np.isnan(readings)
    passed = read.any() and np.mean(readings[read] > well_above * plan[read] + 0.01 * full) > 0.05
    # One turbine of a small farm can be under 1 MW. Readings that keep to the cap show as much.
    credible = full <= 2 or (full < 20 and (earlier > 1).any()) or (read.any() and not passed)
    # A limit may stand far above the plant to say that there is none, but then at one value.
    above_full = not is_limit or len(np.unique(plan[plan > well_above * full])) > 1
    if top <= 1 and (passed or not credible) and full > well_above:
        return "a share"
    if top == 100 and ((passed and full > 150) or (full < 40 and above_full)):
        return "a percentage"
    return "another unit" if plan.min() > 100 * full and above_full else None


def is_out_of_scale(plan: FloatArray, size: float) -> bool:
    """Whether some amounts of a plan are far too large or too small for a site of this size."""
    amounts = np.abs(plan[(np.abs(plan) > 0) & ~is_sentinel(plan)])
    return bool(((amounts > OVERSIZED_PLAN * size) | (amounts < THOUSANDTH * size)).any())


def zero_means_none(plan: FloatArray, readings: FloatArray, full: float) -> bool:
    """Whether a column of caps has 0 or -1 where there is none, since the plant then ran on."""
    ignored = (plan <= 0) & ~is_sentinel(plan) & (readings > OVER_CAP * full)
    least = max(ZERO_FOR_NONE * np.isfinite(readings).sum(), ENOUGH_TO_JUDGE)
    return bool(ignored.sum() > least)


def weather_in_other_units(
    columns: dict[str, Column], lasting: dict[str, Conversion]
) -> list[BoolArray]:
    """For each column, the rows whose temperature or speed is in another unit than before.

    A change shows as known values that come again converted, or as a jump that converting undoes.
    `lasting` has the columns that are still in another unit, and is kept up from call to call.
    """
    speeds = [name for name, column in columns.items() if column.quantity in WIND]
    jump = _speed_jump([columns[name] for name in speeds]) if speeds else None
    found = {name: _changed(column, lasting.get(name), jump) for name, column in columns.items()}
    # A feed changes all its speeds at once. One of several is a storm that only looks converted.
    outvoted = 2 * sum(found[name][0].any() for name in speeds) < len(speeds)
    for name, (rows, conversion) in found.items():
        if outvoted and name in speeds and name not in lasting:
            rows[:], conversion = False, None
        lasting.pop(name, None)
        lasting |= {name: list(conversion)} if conversion else {}
    return [rows for rows, _ in found.values()]


@cache
def _conversions(quantity: Quantity) -> list[Conversion]:
    """From each of a quantity's usual units to each other."""
    pairs = permutations(quantity.units.values(), 2)
    return [[given[0] / old[0], (given[1] - old[1]) / old[0]] for given, old in pairs]


def _changed(
    column: Column, lasting: Conversion | None, speed_jump: tuple[int, Conversion] | None
) -> tuple[BoolArray, Conversion | None]:
    """Which of a weather column's rows are in another unit, and the conversion if that goes on.

    The change starts where `lasting`, a conversion from the last delivery, takes up, where known
    values come again converted, or at a jump. `speed_jump` is the row and conversion found for all
    the speeds together. Blocks of rows are then marked until the old unit fits better.
    """
    found, values, quantity = np.zeros(len(column.values), bool), column.values, column.quantity
    if quantity is None or quantity not in (*WIND, *TEMPERATURES, DEW_POINT):
        return found, None
    conversions = _conversions(quantity)
    revised = np.flatnonzero(np.abs(values - column.replaced) > 0)
    before = column.earlier
    if lasting:
        # A rolling file starts with rows that were taken before the change.
        first = int(np.append((values != column.replaced)[column.fresh :], True).argmax())
        first += column.fresh
    elif lasting := _undoing(values[revised], column.replaced[revised], conversions):
        first = int(revised[0])
        found[first : revised[-1] + 1] = True
    elif jump := speed_jump if quantity in WIND else _temperature_jump(column, conversions):
        first, lasting = jump
        before = np.concatenate([before, values[:first][~np.isnan(values[:first])]])
        found[first : first + FEWEST_COMPARED] = quantity in WIND
    else:
        return found, None
    for start in range(first, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        size = np.abs(block) if quantity in WIND else block
        if (
            found[start]
            or np.isnan(block).all()
            or _suits_converted(np.nanmean(size, keepdims=True), before, lasting)[0]
        ):
            found[start : start + _BLOCK] = True
        else:  # the old unit has returned, but the block may begin in the other
            suits = _suits_converted(size, before, lasting)
            found[start : start + _BLOCK] = np.logical_and.accumulate(suits)
            return found, None
    return found, lasting


def _suits_converted(given: FloatArray, before: FloatArray, conversion: Conversion) -> BoolArray:
    """Whether each value still looks to be in the other unit, beside the recent values `before`.

    A temperature does if converting brings it nearer to their mean. A speed, whose conversion has
    no offset, does until it crosses their mean: a calm day in km/h must not pass for m/s.
    """
    (factor, offset), recent = conversion, before[-30 * _BLOCK :]
    if not offset:
        return np.asarray((given - np.abs(recent).mean()) * (1 - factor) > 0)
    converted, unconverted = np.abs([factor * given + offset, given] - recent.mean())
    return np.asarray(converted < unconverted)


def _undoing(new: FloatArray, old: FloatArray, conversions: list[Conversion]) -> Conversion | None:
    """The conversion that turns `new` values back into nearly the `old` ones for the same times.

    It is None if none of the `conversions` does, as for an ordinary revision of a forecast.
    """
    if len(new) < FEWEST_COMPARED:
        return None
    change = np.abs(new - old).mean()
    for factor, offset in conversions:
        left, distance = np.abs(factor * new + offset - old).mean(), abs(np.log(factor))
        if offset and change > TEMPERATURE_JUMP and left < 0.15 * change:
            return [factor, offset]
        # The further two units lie apart, the more of a real revision may be left over.
        is_distinct = not offset and distance > np.log(DISTINCT_FACTOR)
        if is_distinct and left < 0.15 * distance * np.abs(old).mean():
            return [factor, offset]
    return None


def _temperature_jump(
    column: Column, conversions: list[Conversion]
) -> tuple[int, Conversion] | None:
    """The first row at which a temperature seems to change its unit, and the conversion back.

    The conversion must undo two thirds of both the step and the change between the means of 24 rows
    on either side. The result is None if there is no such row.
    """
    rows = np.flatnonzero(~np.isnan(column.values))
    values, near = column.values[rows], np.abs(np.diff(column.moments[rows])) <= 2 * DAY
    for at in np.flatnonzero((np.abs(np.diff(values)) > TEMPERATURE_JUMP) & near) + 1:
        before = np.array([values[at - 1], values[max(at - _BLOCK, 0) : at].mean()])
        after = np.array([values[at], values[at : at + _BLOCK].mean()])
        gap = np.abs(after - before)
        is_lasting = at >= FEWEST_COMPARED and gap[1] > TEMPERATURE_JUMP
        for factor, offset in conversions if is_lasting else ():
            if (np.abs(factor * after + offset - before) < gap / 3).all():
                return int(rows[at]), [factor, offset]
    return None


def _speed_jump(columns: list[Column]) -> tuple[int, Conversion] | None:
    """The first row at which all of a feed's speeds leap, in one step, by the ratio of two units.

    A feed mostly changes its unit between deliveries, so there a rare leap that holds for some
    hours is enough. Within one delivery it may be a front, so there the leap must be rarer still,
    and the day or the week that follows must be far likelier in the other unit. A wind that then
    blows steadily is a storm, and is believed.
    """
    first, known = columns[0], min(len(column.earlier) for column in columns)
    values, moments = np.column_stack([column.values for column in columns]), first.moments
    earlier = np.column_stack([column.earlier[len(column.earlier) - known :] for column in columns])
    # A run goes on from the latest that the runs before it said up to its first moment.
    previous, order = np.arange(-1, len(values) - 1).clip(0), np.lexsort((first.runs, moments))
    opens = np.flatnonzero(np.diff(first.runs)) + 1
    previous[opens] = order[(np.argsort(order)[opens] - 1).clip(0)]
    speeds = np.linalg.norm(values, axis=1)  # a component alone may pass through zero
    low, high = np.sort([speeds[previous], speeds], axis=0)
    leaps = (high > SPEED_JUMP * low) & (moments - moments[previous] <= DAY / 4)
    factors = np.array([factor for factor, _ in _conversions(WIND[0])])
    for at in np.flatnonzero(leaps & (low > 0)):
        old, new = values[previous[at]], values[at]
        factor = factors[np.abs(np.log(factors * speeds[at] / speeds[previous[at]])).argmin()]
        if np.linalg.norm(factor * new - old) > 0.3 * speeds[previous[at]]:
            continue
        past = np.concatenate([earlier, values[first.fresh : at]])
        past = past[~np.isnan(past).any(axis=1)][-_MOST_USUAL:]
        usual = np.linalg.norm(past, axis=1)
        if len(past) < FEWEST_COMPARED or low[at] < BREEZE * usual.mean():
            continue
        rare_step = np.quantile(np.linalg.norm(np.diff(past, axis=0), axis=1), 1 - RARE)
        leap, is_new = np.linalg.norm(new - old), np.isnan(first.replaced[at - 1 : at + 1])
        if first.fresh and is_new[1] and not is_new[0]:
            before, after = speeds[max(at - FEWEST_COMPARED, 0) : at], speeds[at:][:FEWEST_COMPARED]
            holds = abs(np.log(factor * np.nanmean(after) / np.nanmean(before))) < 0.5
            is_changed = leap > rare_step and holds
        else:
            step = round(np.median(np.diff(np.unique(moments * 1.0), append=moments.max() + DAY)))
            day, week = (speeds[at:][: max(span // step, 1)] for span in (DAY, 7 * DAY))
            swings = np.nanstd(day) > STEADY_WIND * np.nanmean(day)
            evidence = max(_evidence(one[~np.isnan(one)], usual, factor) for one in (day, week))
            is_changed = leap > UNHEARD_OF * rare_step and swings and evidence > UNIT_EVIDENCE
        if is_changed:
            return int(at), [float(factor), 0.0]
    return None


def _evidence(spell: FloatArray, usual: FloatArray, factor: float) -> float:
    """The log-likelihood ratio that a spell of speeds needs this factor, against that it does not.

    Its mean is set against those of all equally long spells in the `usual` speeds, which are taken
    as log-normal. It is zero if the spell or the usual speeds are too short to tell.
    """
    if len(spell) < FEWEST_COMPARED or len(usual) < max(4 * len(spell), 10 * _BLOCK):
        return 0
    means = np.log(np.convolve(usual, np.ones(len(spell)) / len(spell), "valid") + 0.01)
    given, converted = (np.log(spell.mean() * np.array([1, factor])) - means.mean()) ** 2
    return float((given - converted) / (2 * means.var() + 1e-9))
