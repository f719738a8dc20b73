"""Flag the readings that a meter cannot have meant, or that show a generator held back.

A flag depends on no later reading, so a backtest sees the flags that live operation saw. What
recurs at the same time of day is normal for the site, and is no longer flagged. An "envelope" is
the lowest and the highest reading that the site is known to give.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from spancast.arrays import DAY, HOUR, BoolArray, FloatArray, IntArray
from spancast.quality.codes import SENTINELS, is_sentinel, is_wrapped
from spancast.quality.daylight import power_in_the_dark
from spancast.quality.recurrence import Spikes, earlier_episodes, is_steady, run_lengths
from spancast.quality.thresholds import (
    ABOUT_ZERO,
    ABSURD_LEVEL_AFTER,
    ABSURD_SPIKE,
    AT_CAP,
    COLLAPSE,
    DEEP_CAP,
    FEWEST_FLAT,
    FLAT_AFTER,
    HABIT_DAYS,
    HABITUAL_DRAW,
    LONGEST_REST,
    MOST_DRAW,
    NEW_LEVEL_AFTER,
    OTHER_UNIT,
    OVER_CAP,
    PLATEAU,
    RARE,
    SAME_LEVEL,
    SETPOINT_NOISE,
    SLIGHT_CAP,
    SPIKE,
)

Envelope = tuple[float, float]
"""The lowest and highest reading that the site is known to give."""

LOOKBACK = (HABIT_DAYS + 1) * DAY
"""Seconds of earlier readings on which a flag depends, apart from the envelope."""
_CHUNK = 2048
"""Readings that are searched for a spike at a time. It affects only the speed."""
_CODES = frozenset(SENTINELS.tolist())


class Flag(IntEnum):
    """What is known against a reading, from most to least usable, so that `<=` selects readings.

    Methods learn from OK, take up to HELD as inputs, and are scored on up to CAPPED.
    """

    OK = 0
    DERATED = 1  # capacity was out of service
    HELD = 2  # a generator stood still or at a setpoint, and no column says why
    CAPPED = 3  # held down by --available or --limit
    SENTINEL = 4  # a logger's code for no reading, or a register that wrapped around
    SPIKE = 5  # far outside all earlier readings
    STUCK = 6  # a load's meter repeated one value
    DEAD = 7  # a load collapsed to about zero
    DARK = 8  # a solar plant gave power at night


WORST_FLAG = max(Flag)


@dataclass(frozen=True)
class Checks:
    """The checks of one site's readings, which lie on a regular grid with NaN in its gaps."""

    step: int
    """Seconds from one place of the grid to the next."""
    usual: Envelope
    """The range that `usual_envelope` found when the model was fitted."""
    generates: bool
    reading_step: int = 0
    """The readings' own step, if they were spread over a finer grid."""
    follows_sun: bool = False
    start: int = 0
    """When the first of the readings starts, in seconds since 1970. Only the sun's check uses it.
    """

    def flags(
        self, values: FloatArray, earlier: IntArray, envelope: Envelope, accepted: BoolArray
    ) -> IntArray:
        """The flags of the new readings: those of `values` after the ones flagged `earlier`.

        `envelope` is the lowest and highest believed reading before them. `accepted` marks the
        readings that the user calls real, which get no flag unless they are a logger's code far out
        of range.
        """
        first = len(earlier)
        flags = np.zeros(len(values), np.uint8)
        flags[:first] = earlier
        new, sentinel = flags[first:], is_sentinel(values[first:])
        giant = np.abs(values[first:]) > OTHER_UNIT * max(map(abs, self.usual))
        exempt = accepted.copy()
        exempt[first:] &= ~(sentinel & giant)
        new[sentinel & (run_lengths(values)[first:] > 1) & ~exempt[first:]] = Flag.SENTINEL
        if self.generates:
            new[is_wrapped(values[first:], self.usual[1]) & ~exempt[first:]] = Flag.SENTINEL
            new[(values[first:] < self._floor) & ~sentinel & ~exempt[first:]] = Flag.SPIKE
        else:
            about_zero, dead = self._zeros(values, first)
            new[dead & ~exempt[first:]] = Flag.DEAD
            exempt |= about_zero
        if self.follows_sun:
            dark = self._in_the_dark(values, first) & ~sentinel & ~exempt[first:]
            new[dark & (new == Flag.OK)] = Flag.DARK
        self._flag_outliers(values, flags, first, envelope, exempt)
        low, high = _running_envelope(np.where(new == Flag.OK, values[first:], np.nan), envelope)
        flat = (self._held if self.generates else self._stuck)(values, first, low, high)
        new[flat & (new == Flag.OK) & ~exempt[first:]] = Flag.HELD if self.generates else Flag.STUCK
        return new

    def are_plainly_sound(self, values: FloatArray, first: int, envelope: Envelope) -> bool:
        """A quick test that the few readings from index `first` on need no flag.

        They must lie within `envelope`, the range of the readings so far, be clear of zero, and not
        continue a flat run. False only means that the full checks must decide.
        """
        if not first or len(values) - first >= self._flat_length:
            return False
        new, least = values[first:].tolist(), SAME_LEVEL * max(self._span, self.usual[0])
        # Every flat stretch that ends in a new reading would hold both of these.
        moved = abs(float(values[max(len(values) - self._flat_length, 0)]) - new[0])
        return all(
            max(envelope[0], self._floor) <= value <= envelope[1]
            and least < abs(value) < moved / SETPOINT_NOISE
            and value not in _CODES
            for value in new
        ) and not (self.follows_sun and self._in_the_dark(values, first).any())

    def _in_the_dark(self, values: FloatArray, first: int) -> BoolArray:
        middles = self.start + self.step // 2 + self.step * np.arange(len(values))
        return power_in_the_dark(middles, values, first, self.step, self.usual[1])

    @property
    def _span(self) -> float:
        return self.usual[1] - self.usual[0]

    @property
    def _floor(self) -> float:
        """The least that a plant can really give, however gradually its readings fall."""
        is_known = self.generates and self.usual[1] > 0
        return min(self.usual[0], 0) - MOST_DRAW * self.usual[1] if is_known else -np.inf

    @property
    def _flat_length(self) -> int:
        """How many equal values in a row on the grid are too many to be chance."""
        fewest = FEWEST_FLAT * max(self.step, self.reading_step) // self.step
        return max(fewest, FLAT_AFTER // self.step + 1)

    def _held(self, values: FloatArray, first: int, low: FloatArray, high: FloatArray) -> BoolArray:
        """Which of a generator's readings, from index `first` on, show a stop or a setpoint.

        Those are runs of equal or nearly equal values. A calm, a night and full power are flat by
        nature, and count only after days. `low` and `high` are the lowest and highest believed
        reading before each new one.
        """
        needed = max(first - LONGEST_REST // self.step - 2 * self._flat_length, 0)
        values, first = values[needed:], first - needed
        new, span = values[first:], high - low
        natural = (np.abs(new) <= SAME_LEVEL * span) | (new >= low + PLATEAU * span)
        idle = (values <= ABOUT_ZERO * self._span) & (values >= -SAME_LEVEL * self._span)
        runs = run_lengths(np.where(idle, 0, values))[first:]
        # Under a controller the power wavers a little, and such a stretch must last longer.
        recent = values[max(first - 2 * self._flat_length, 0) :]
        steady = is_steady(recent, 2 * self._flat_length, SETPOINT_NOISE)[-len(new) :]
        flat = (runs >= self._flat_length) | steady
        return np.asarray((runs * self.step > LONGEST_REST) | (flat & ~natural))

    def _stuck(
        self, values: FloatArray, first: int, low: FloatArray, high: FloatArray
    ) -> BoolArray:
        """Which of a load's readings, from index `first` on, show a meter that repeats one value.

        A load may be flat at its base or its top for up to three days, and at a level at which it
        has lately been flat at that time of day. `low` and `high` are the lowest and highest
        believed reading before each new one.
        """
        new, runs, near = values[first:], run_lengths(values), SAME_LEVEL * self._span
        natural = (np.abs(new - self.usual[0]) <= near) | (new >= low + PLATEAU * (high - low))
        stuck = runs[first:] >= self._flat_length
        stuck &= ~natural | (runs[first:] * self.step > LONGEST_REST)
        if stuck.any():
            flat = np.where(runs > self._flat_length // 2, values, np.nan)
            places = first + np.flatnonzero(stuck)
            stuck[stuck] = earlier_episodes(values, flat, places, self.step, near) == 0
        return stuck

    def _zeros(self, values: FloatArray, first: int) -> tuple[BoolArray, BoolArray]:
        """Which of a load's readings are about zero, and which from `first` on are a dead meter.

        A meter is dead if the load collapses far below its usual lowest, or stays at zero for long.
        That does not hold where it has lately been at zero at the same time of day.
        """
        low, width = self.usual[0], ABOUT_ZERO * self._span
        about_zero = np.abs(values) <= max(width, COLLAPSE * low)
        if not about_zero[first:].any():
            return about_zero, about_zero[first:]
        levels = np.where(about_zero, 0, values)
        runs = run_lengths(levels)
        # Net load passes through zero, and an idle site rests there.
        idles = abs(low) <= 2 * width
        longest = LONGEST_REST // self.step if idles else self._flat_length - 1
        collapsed = about_zero & (values <= COLLAPSE * low) & (low > 0)
        # What follows a collapse at once belongs to it, though it jitters a little higher.
        collapsed |= about_zero & (run_lengths(collapsed * 1.0) < runs)
        dead = (collapsed | (about_zero & (runs > longest)))[first:]
        places = first + np.flatnonzero(dead)
        lasting = np.where(about_zero & (runs >= min(self._flat_length // 2, longest)), 0, np.nan)
        # The first hours of an earlier episode count too. They lie a day back, so are past.
        lasting = np.fmin(lasting, np.roll(lasting, -(self._flat_length // 2)))
        dead[dead] = earlier_episodes(levels, lasting, places, self.step, 0) < (1 if idles else 2)
        return about_zero, dead

    def _flag_outliers(
        self,
        values: FloatArray,
        flags: IntArray,
        position: int,
        envelope: Envelope,
        exempt: BoolArray,
    ) -> None:
        """Flag spikes, and single loggers' codes, in `flags` from index `position` on, in place.

        A spike lies far outside `envelope`, the lowest and highest believed reading so far. The
        search walks from one suspect to the next, and widens that range by each that it believes:
        one that is `exempt`, or that earlier spikes show to be a new level or a recurring peak.
        """
        while position < len(values):
            stretch = slice(position, position + _CHUNK)
            chunk = np.where(flags[stretch] == Flag.OK, values[stretch], np.nan)
            low, high = _running_envelope(chunk, envelope)
            span = np.maximum(high - low, 1e-9)
            distance = np.maximum(chunk - high, low - chunk) / span
            sentinel = is_sentinel(chunk)
            if sentinel.any():
                # 9999 can be a true reading, when its neighbour is close.
                before = values[np.maximum(np.arange(position, position + len(chunk)) - 1, 0)]
                jumped = np.abs(chunk - before) > SPIKE * span
                sentinel &= jumped | (distance > SAME_LEVEL)
            suspect = (sentinel | (distance > SPIKE)) & ~exempt[stretch]
            at = int(suspect.argmax()) if suspect.any() else len(chunk) - 1
            position += at
            envelope, largest = (low[at], high[at]), OTHER_UNIT * max(-low[at], high[at])
            giant = abs(chunk[at]) > largest
            if not suspect[at]:
                envelope = np.fmin(low[at], chunk[at]), np.fmax(high[at], chunk[at])
            elif sentinel[at]:
                flags[position] = Flag.SENTINEL
            elif giant and not self._ran_normally(values, flags, position):
                # In another unit for good: flag the whole run at once.
                alike = (np.abs(chunk) > largest) & ~exempt[stretch] & ~is_sentinel(chunk)
                flags[position:][: max(np.logical_and.accumulate(alike[at:]).sum(), 1)] = Flag.SPIKE
            elif self._is_real(values, flags, position, distance[at] > ABSURD_SPIKE, giant):
                envelope = min(low[at], chunk[at]), max(high[at], chunk[at])
            else:
                flags[position] = Flag.SPIKE
            position += 1

    def _ran_normally(self, values: FloatArray, flags: IntArray, at: int) -> bool:
        """Whether there was a sound reading in the day before this one."""
        day = slice(max(at - DAY // self.step, 0), at)
        return bool(((flags[day] == Flag.OK) & ~np.isnan(values[day])).any())

    def _is_real(
        self, values: FloatArray, flags: IntArray, at: int, absurd: bool, giant: bool
    ) -> bool:
        """Whether earlier spikes show the one at index `at` to be a new level or a recurring peak.

        An `absurd` one, several times the site's range away, needs more proof. A `giant` one, large
        enough to be in another unit, is never a new level.
        """
        first = max(at - HABIT_DAYS * DAY // self.step, 0)
        spikes = first + np.flatnonzero(flags[first:at] == Flag.SPIKE)
        earlier = Spikes(values[spikes], (at - spikes) * self.step, self.step)
        if not giant and earlier.make_a_level(
            values[at], ABSURD_LEVEL_AFTER if absurd else NEW_LEVEL_AFTER
        ):
            return True
        return earlier.recur(values[at], self.reading_step, absurd or self.generates)


def usual_envelope(values: FloatArray, step: int, generates: bool) -> Envelope:
    """The site's usual lowest and highest reading: the 0.5% and 99.5% quantiles.

    Loggers' codes are left out, and so are a generator's wrapped registers and rare deep
    draws, and a load's rare collapses to zero. `step` is in seconds.
    """
    plain = values[np.isfinite(values) & ~is_sentinel(values)]
    if not len(plain):
        return 0.0, 0.0
    if generates and len(others := plain[~is_wrapped(plain, 0)]):
        plain = plain[~is_wrapped(plain, float(np.quantile(others, 1 - RARE)) or np.inf)]
    low, high = np.quantile(plain, [RARE, 1 - RARE])
    if generates and high > 0:
        low = max(low, min(np.quantile(plain, HABITUAL_DRAW), 0) - MOST_DRAW * high)
    alive = plain[np.abs(plain) > ABOUT_ZERO * high]
    if not generates and len(alive):
        least = np.quantile(alive, RARE)
        collapsed = np.abs(plain) <= max(COLLAPSE * least, ABOUT_ZERO * high)
        lasting = np.count_nonzero(collapsed & (run_lengths(collapsed * 1.0) == HOUR // step + 1))
        if lasting < max(3, len(plain) * step / (10 * DAY)) and least > SAME_LEVEL * high:
            low, high = np.quantile(plain[~collapsed], [RARE, 1 - RARE])
    return float(low), float(high)


def looks_like_a_generator(values: FloatArray, step: int) -> bool:
    """For a series of unknown kind: whether it often rests at zero."""
    low, high = usual_envelope(values, step, generates=False)
    return min(abs(low), abs(high)) <= SAME_LEVEL * (high - low)


def flag_readings(
    values: FloatArray, step: int, generates: bool | None = None, sun_from: int | None = None
) -> IntArray:
    """The `Flag` of each reading of a whole series, on a regular grid of `step` seconds.

    If `generates` is None, the readings decide whether they are a generator's. For a solar plant,
    `sun_from` is when its first reading starts, in seconds from 1970.
    """
    generates = looks_like_a_generator(values, step) if generates is None else generates
    usual = usual_envelope(values, step, generates)
    none = np.zeros(len(values), bool)
    checks = Checks(step, usual, generates, 0, sun_from is not None, sun_from or 0)
    return checks.flags(values, np.zeros(0, np.uint8), usual, none)


def _running_envelope(values: FloatArray, envelope: Envelope) -> tuple[FloatArray, FloatArray]:
    """The lowest and the highest of the values before each one, starting from `envelope`."""
    low = np.fmin.accumulate(np.concatenate([envelope[:1], values[:-1]]))
    high = np.fmax.accumulate(np.concatenate([envelope[1:], values[:-1]]))
    return low, high


def stands_still(power: FloatArray, full: FloatArray) -> BoolArray:
    """Whether a plant gave next to nothing, for whatever cause."""
    return np.asarray(power <= ABOUT_ZERO * full)


def flag_outages(flags: IntArray, values: FloatArray, cap: FloatArray, full: FloatArray) -> None:
    """Flag, in place, the readings that the capacity in service held down.

    With much capacity out of service, even a reading below the cap is derated. `cap` is the plan's
    value at each reading, NaN for none, and `full` is the plant's full power as then known.
    """
    flags[(flags == Flag.OK) & (cap < DEEP_CAP * full)] = Flag.DERATED
    _flag_at_cap(flags, _reaches(values, cap), cap, full)


def flag_curtailment(
    flags: IntArray, values: FloatArray, cap: FloatArray, full: FloatArray
) -> None:
    """Flag, in place, the readings at a limit. Those below it were free. As `flag_outages`."""
    # A reading well above its limit shows that the limit was not enforced.
    _flag_at_cap(flags, _reaches(values, cap) & (values <= cap + OVER_CAP * full), cap, full)


def _reaches(values: FloatArray, cap: FloatArray) -> BoolArray:
    return np.asarray((values >= AT_CAP * cap) | (cap <= 0))


def _flag_at_cap(flags: IntArray, at_cap: BoolArray, cap: FloatArray, full: FloatArray) -> None:
    """Flag, in place, the readings `at_cap`, by how far the cap lies below `full` power.

    Under a deep cap they are CAPPED. Under a slight one they still show strong weather, and are
    only DERATED.
    """
    real = at_cap & (flags <= Flag.HELD)
    flags[real & (cap < SLIGHT_CAP * full)] = Flag.DERATED
    flags[real & (cap < DEEP_CAP * full)] = Flag.CAPPED
