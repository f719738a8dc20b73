"""Flag readings that a meter cannot have meant, or that show a generator held back.

A flag depends on no later reading. What recurs at the same time of day is the site's own habit, and
is no longer flagged.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from spancast.arrays import DAY, HOUR, BoolArray, FloatArray, IntArray
from spancast.quality.recurrence import (
    MEMORY_DAYS,
    Spikes,
    earlier_episodes,
    is_steady,
    run_lengths,
)

Envelope = tuple[float, float]
"""The lowest and highest reading that the site is known to give."""

_NINES = [9999, 9999.9, 9999.99, 99999, 99999.9, 999999, 9999999, 99999999]
_SENTINELS = np.sort(
    [*_NINES, *np.negative(_NINES), -999, -999.25, -999.9, -999.99, -32768, -32767, 32767, 65535]
)
# Shares of the envelope's span.
_SENTINEL_DISTANCE, _SPIKE_DISTANCE, _ABSURD_DISTANCE = 0.02, 0.3, 3.0
_STANDSTILL, _ABOUT_ZERO, _SAME_LEVEL, _PLATEAU = 0.0005, 0.005, 0.02, 0.9
_COLLAPSE = 0.02  # of a load's usual lowest reading
_SETPOINT_NOISE = 0.005  # of the setpoint
_FLAT_AFTER, _FEWEST_FLAT, _LONGEST_REST = 3 * HOUR, 6, 3 * DAY
_CHUNK = 2048
OTHER_UNIT = 30
"""Readings this many times the site's size are in another unit."""
LOOKBACK = (MEMORY_DAYS + 1) * DAY
"""How far back a flag looks, beyond the envelope."""


class Flag(IntEnum):
    """From most to least usable, so that one comparison selects readings.

    Methods learn from OK, take up to HELD as inputs, and are scored on up to CAPPED.
    """

    OK = 0
    DERATED = 1  # capacity was out of service
    HELD = 2  # a generator stood still or at a setpoint, and no column says why
    CAPPED = 3  # held down by --available or --limit
    SENTINEL = 4
    SPIKE = 5
    STUCK = 6
    DEAD = 7  # a load collapsed to about zero


WORST_FLAG = max(Flag)


@dataclass(frozen=True)
class Checks:
    """What the checks know of a site, whose readings lie on a regular grid with NaN in its gaps."""

    step: int
    usual: Envelope
    generates: bool
    reading_step: int = 0
    """The readings' own step, if they were spread over a finer grid."""

    def flags(
        self, values: FloatArray, earlier: IntArray, envelope: Envelope, accepted: BoolArray
    ) -> IntArray:
        """Flags for the readings after those that `earlier` flags.

        `envelope` is as of that point. `accepted` marks the readings that the user calls real.
        """
        first = len(earlier)
        if first and self._are_plainly_sound(values, first, envelope):
            return np.zeros(len(values) - first, np.uint8)
        flags = np.zeros(len(values), np.uint8)
        flags[:first] = earlier
        new, sentinel = flags[first:], is_sentinel(values[first:])
        giant = np.abs(values[first:]) > OTHER_UNIT * max(map(abs, self.usual))
        exempt = accepted.copy()
        exempt[first:] &= ~(sentinel & giant)
        new[sentinel & (run_lengths(values)[first:] > 1) & ~exempt[first:]] = Flag.SENTINEL
        if not self.generates:
            about_zero, dead = self._zeros(values, first)
            new[dead & ~exempt[first:]] = Flag.DEAD
            exempt |= about_zero
        self._flag_outliers(values, flags, first, envelope, exempt)
        low, high = _running_envelope(np.where(new == Flag.OK, values[first:], np.nan), envelope)
        flat = (self._held if self.generates else self._stuck)(values, first, low, high)
        new[flat & (new == Flag.OK) & ~exempt[first:]] = Flag.HELD if self.generates else Flag.STUCK
        return new

    def _are_plainly_sound(self, values: FloatArray, first: int, envelope: Envelope) -> bool:
        """The quick answer for an ordinary update: within the range, off zero and moving."""
        new, count = values[first:], len(values) - first
        if count >= self._flat_length:
            return False
        # Every flat stretch that ends in a new reading would hold both of these.
        pair = values[max(len(values) - self._flat_length, 0)], values[first]
        moved = abs(pair[0] - pair[1]) > _SETPOINT_NOISE * np.abs(new).max()
        off_zero = np.abs(new) > _SAME_LEVEL * max(self._span, self.usual[0])
        inside = (envelope[0] <= new) & (new <= envelope[1]) & off_zero
        return bool(moved and inside.all() and not is_sentinel(new).any())

    @property
    def _span(self) -> float:
        return self.usual[1] - self.usual[0]

    @property
    def _flat_length(self) -> int:
        """How many places in a row make a flat stretch."""
        fewest = _FEWEST_FLAT * max(self.step, self.reading_step) // self.step
        return max(fewest, _FLAT_AFTER // self.step + 1)

    def _held(self, values: FloatArray, first: int, low: FloatArray, high: FloatArray) -> BoolArray:
        """A calm, a night and full power are flat by nature, but not for days."""
        needed = max(first - _LONGEST_REST // self.step - 2 * self._flat_length, 0)
        values, first = values[needed:], first - needed
        new, span = values[first:], high - low
        natural = (np.abs(new) <= _SAME_LEVEL * span) | (new >= low + _PLATEAU * span)
        idle = (values <= _STANDSTILL * self._span) & (values >= -_SAME_LEVEL * self._span)
        runs = run_lengths(np.where(idle, 0, values))[first:]
        # Under a controller the power wavers a little, and such a stretch must last longer.
        recent = values[max(first - 2 * self._flat_length, 0) :]
        steady = is_steady(recent, 2 * self._flat_length, _SETPOINT_NOISE)[-len(new) :]
        flat = (runs >= self._flat_length) | steady
        return np.asarray((runs * self.step > _LONGEST_REST) | (flat & ~natural))

    def _stuck(
        self, values: FloatArray, first: int, low: FloatArray, high: FloatArray
    ) -> BoolArray:
        """A load may be flat at its base or its top, and at any level at which it has been."""
        new, runs, near = values[first:], run_lengths(values), _SAME_LEVEL * self._span
        natural = (np.abs(new - self.usual[0]) <= near) | (new >= low + _PLATEAU * (high - low))
        stuck = runs[first:] >= self._flat_length
        stuck &= ~natural | (runs[first:] * self.step > _LONGEST_REST)
        if stuck.any():
            flat = np.where(runs > self._flat_length // 2, values, np.nan)
            places = first + np.flatnonzero(stuck)
            stuck[stuck] = earlier_episodes(values, flat, places, self.step, near) == 0
        return stuck

    def _zeros(self, values: FloatArray, first: int) -> tuple[BoolArray, BoolArray]:
        """Which of a load's readings are about zero, and which new ones show a dead meter."""
        low, width = self.usual[0], _ABOUT_ZERO * self._span
        about_zero = np.abs(values) <= max(width, _COLLAPSE * low)
        if not about_zero[first:].any():
            return about_zero, about_zero[first:]
        levels = np.where(about_zero, 0, values)
        runs = run_lengths(levels)
        # Net load passes through zero, and an idle site rests there.
        idles = abs(low) <= 2 * width
        longest = _LONGEST_REST // self.step if idles else self._flat_length - 1
        collapsed = about_zero & (values <= _COLLAPSE * low) & (low > 0)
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
        """Walk from one suspect reading to the next, widening the envelope by those accepted."""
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
                jumped = np.abs(chunk - before) > _SPIKE_DISTANCE * span
                sentinel &= jumped | (distance > _SENTINEL_DISTANCE)
            suspect = (sentinel | (distance > _SPIKE_DISTANCE)) & ~exempt[stretch]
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
            elif self._is_real(values, flags, position, distance[at] > _ABSURD_DISTANCE, giant):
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
        first = max(at - MEMORY_DAYS * DAY // self.step, 0)
        spikes = first + np.flatnonzero(flags[first:at] == Flag.SPIKE)
        earlier = Spikes(values[spikes], (at - spikes) * self.step, self.step)
        if not giant and earlier.make_a_level(values[at], 2 * DAY if absurd else 3 * HOUR):
            return True
        return earlier.recur(values[at], self.reading_step, absurd or self.generates)


def is_sentinel(values: FloatArray) -> BoolArray:
    """Whether each value is one that loggers write for "no reading"."""
    return np.asarray(_SENTINELS.take(_SENTINELS.searchsorted(values), mode="clip") == values)


def usual_envelope(values: FloatArray, step: int, generates: bool) -> Envelope:
    """The range of the readings, without their rarest extremes or a load's rare collapses."""
    plain = values[np.isfinite(values) & ~is_sentinel(values)]
    if not len(plain):
        return 0.0, 0.0
    low, high = np.quantile(plain, [0.005, 0.995])
    alive = plain[np.abs(plain) > _ABOUT_ZERO * high]
    if not generates and len(alive):
        least = np.quantile(alive, 0.005)
        collapsed = np.abs(plain) <= max(_COLLAPSE * least, _ABOUT_ZERO * high)
        lasting = np.count_nonzero(collapsed & (run_lengths(collapsed * 1.0) == HOUR // step + 1))
        if lasting < max(3, len(plain) * step / (10 * DAY)) and least > _SAME_LEVEL * high:
            low, high = np.quantile(plain[~collapsed], [0.005, 0.995])
    return float(low), float(high)


def looks_like_a_generator(values: FloatArray, step: int) -> bool:
    """For a series of unknown kind: whether it often rests at zero."""
    low, high = usual_envelope(values, step, generates=False)
    return min(abs(low), abs(high)) <= _SAME_LEVEL * (high - low)


def flag_readings(values: FloatArray, step: int, generates: bool | None = None) -> IntArray:
    """Flags for a whole series."""
    generates = looks_like_a_generator(values, step) if generates is None else generates
    usual = usual_envelope(values, step, generates)
    none = np.zeros(len(values), bool)
    return Checks(step, usual, generates).flags(values, np.zeros(0, np.uint8), usual, none)


def _running_envelope(values: FloatArray, envelope: Envelope) -> tuple[FloatArray, FloatArray]:
    """The envelope just before each reading."""
    low = np.fmin.accumulate(np.concatenate([envelope[:1], values[:-1]]))
    high = np.fmax.accumulate(np.concatenate([envelope[1:], values[:-1]]))
    return low, high
