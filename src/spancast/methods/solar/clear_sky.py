"""Solar's scale: the power that this plant gives under a clear sky."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spancast.arrays import DAY, HOUR, MINUTE, FloatArray, IntArray
from spancast.errors import InputError
from spancast.history.history import History
from spancast.methods.generation.blocks import Block, Blocks
from spancast.methods.generation.scale import Scale, initial_full_power
from spancast.methods.solar.past import SoundReadings, daily_ratios, trailing_sizes
from spancast.methods.solar.sun import Sun, without_summer_time
from spancast.models.transforms import Arcsine
from spancast.options import ForecastOptions
from spancast.quality.daylight import Daylight, clock_fault, summer_time

_MEMORY, _SIZE_MEMORY = 3 * 366 * DAY, 366 * DAY
"""The readings from which the table is fitted, and those from which the plant's size is."""
_NIGHT = 0.002
"""Clear-sky power under this share of its peak in the year counts as none."""
_TABLE_ERROR = 0.1
"""How far the table may fall short of the plant at any hour, as a share of full power."""
_NIGHTS_FOR_DRAW = 14 * DAY
"""The plant's own draw is the median of its nights over this long."""
_FEWEST_DAYS, _LONGEST_DARK = 3, 10 * DAY
"""The lit days that a fit needs. A plant that is dark for longer than this is not a new one, but
wrong data."""
_NOTABLE_GROWTH = 0.02
"""A smaller change of size, as a share, is not taken up."""
_REFIT_AFTER = 4 * DAY, 30 * DAY
"""The least and most time between fits of the table. A short history is refitted more often."""
_HOURS_AHEAD = np.array([-2, 0, 1, 3, 5])
"""The hours from the latest reading at which the clear-sky course is an input."""


@dataclass
class ClearSky(Scale):
    """A plant's clear-sky power: a table over the year and the solar day, times the plant's
    size."""

    warp = Arcsine(centre=0.7, reach=0.74)
    largest_share = 1.44
    faint = 0.03

    sun: Sun
    table: FloatArray
    """Clear-sky power for a size of one, as in `sun`."""
    sized_at: IntArray
    sizes: FloatArray
    """The plant's size as known from each of those moments on, so that growth is followed."""
    night_draw: float
    """The power that is forecast at night, in the readings' unit."""
    fault: str | None
    """How the readings disagree with the sun at --location, as a sentence."""
    refit_at: int

    @classmethod
    def fit(cls, history: History, options: ForecastOptions, now: int) -> Self:
        """Find the sun's course and the plant's clear-sky table from its readings.

        A new plant, with a capacity but few readings, gets the table of a usual mounting. If the
        readings disagree with the clock or with --location, a sentence on that is kept in `fault`.
        A long history with hardly any power is refused.
        """
        from spancast.methods.solar.clear_sky_fit import fit_clear_sky, typical_clear_sky
        from spancast.methods.solar.geometry import find_sun

        past, location = SoundReadings.before(history, now, _MEMORY), options.location
        if past.lit_days < _FEWEST_DAYS:
            if not options.capacity or len(past.power) * past.length > _LONGEST_DARK:
                raise InputError(
                    "The readings show solar power on too few days to learn from. Check --column, "
                    "and that generation is not written as negative."
                )
            sun, table = typical_clear_sky(location if history.clock.zone else None)
            size = np.array([options.capacity])
            return cls(options.capacity, sun, table, np.array([now]), size, 0, None, now)
        daylight = Daylight.of(past.middles, past.power)
        summer = None if history.clock.zone else summer_time(daylight)
        all_year = replace(daylight, middles=without_summer_time(daylight.middles, summer))
        sun, fault = find_sun(all_year, location)
        sun.summer_time = summer
        if summer:
            fault = (
                f"The stamps name no time zone, but move with summer time as in {summer}. That is "
                "allowed for. Pass --tz with the plant's zone, so that no hour is lost or doubled."
            )
        if location:
            clock = history.clock.offset(daylight.middles), bool(history.clock.zone)
            fault = clock_fault(daylight, *clock, location, history.step) or fault
        fitted = fit_clear_sky(past, sun)
        wait = int(np.clip((now - past.middles[0]) // 12, *_REFIT_AFTER))
        full, table = initial_full_power(history, options, now), fitted.table.astype(np.float32)
        scale = cls(full, sun, table, fitted.days, fitted.sizes, 0, fault, now + wait)
        scale._learn_night_draw(past)
        return scale

    def learn(self, history: History, options: ForecastOptions, now: int) -> bool:
        """Follow the plant's size and its draw at night, and fit the table again when that is due.

        Returns whether the clear-sky power changed.
        """
        past = SoundReadings.before(history, now, _SIZE_MEMORY)
        if past.lit_days < _FEWEST_DAYS:
            return False
        if now >= self.refit_at:
            fresh = replace(self.fit(history, options, now), availability=self.availability)
            vars(self).update(vars(fresh))
            return True
        self._learn_night_draw(past)
        clear = self.sun.look_up(self.table, past.middles, past.length)
        _, ratios = daily_ratios(past, clear, self.sun.noon)
        size = trailing_sizes(ratios, 1)[0] if len(ratios) else self.sizes[-1]
        if abs(size / self.sizes[-1] - 1) < _NOTABLE_GROWTH:
            return False
        earlier = self.sized_at < now
        self.sized_at = np.append(self.sized_at[earlier], now)
        self.sizes = np.append(self.sizes[earlier], size)
        return True

    def _learn_night_draw(self, past: SoundReadings) -> None:
        """Take the median of the last nights' readings as the plant's own draw."""
        lately = past.middles > past.middles[-1] - _NIGHTS_FOR_DRAW
        dark = self.sun.look_up(self.table, past.middles[lately], past.length) <= 0
        self.night_draw = float(np.median(past.power[lately][dark])) if dark.any() else 0.0

    def size(self, known_until: int | IntArray) -> FloatArray:
        """The factor on the table, as it was known at each moment."""
        return self.sizes[np.maximum(self.sized_at.searchsorted(known_until, "right") - 1, 0)]

    def shape(self, middles: IntArray, length: int) -> FloatArray:
        """Clear-sky power over `length` seconds, as a share of its peak in the year."""
        return self.sun.look_up(self.table, middles, length) / float(self.table.max())

    def at(
        self, history: History, starts: IntArray, length: int, known_until: IntArray
    ) -> FloatArray:
        """The mean clear-sky power over `length` seconds from each start. It is zero at night."""
        shape = self.shape(starts + length // 2, length)
        peak = self.size(known_until) * float(self.table.max())
        return np.asarray(np.where(shape > _NIGHT, shape, 0) * peak)

    def ceiling(
        self, history: History, options: ForecastOptions, known_until: IntArray, scale: FloatArray
    ) -> FloatArray:
        """The capacity or the highest reading, and not much more than a clear sky gives then.

        Without a capacity it is at least clear-sky power, since in its first spring a plant passes
        its highest reading on every clear day. `scale` is each period's clear-sky power.
        """
        ceiling = history.ceiling(known_until, options.capacity)
        ceiling = ceiling if options.capacity else np.maximum(ceiling, scale)
        brightest = self.largest_share * scale + _TABLE_ERROR * self.full(history, known_until)
        return np.minimum(ceiling, brightest)

    def idle(self, history: History, known_until: IntArray) -> FloatArray:
        return np.full(known_until.shape, self.night_draw)

    def blocks(self, history: History, ends: IntArray) -> Blocks:
        """The course of clear-sky power over the hours around the latest reading."""
        course = self.shape(ends[:, None] + _HOURS_AHEAD * HOUR, HOUR)
        return {"clear-sky course": Block(np.sqrt(course))}

    def describe(self, history: History, known_until: int) -> list[str]:
        """What the next day would give under a clear sky, and what the plant draws at night."""
        starts = known_until + np.arange(0, DAY, 10 * MINUTE)
        power = self.at(history, starts, 10 * MINUTE, np.asarray(known_until))
        peak = history.clock.text(int(starts[power.argmax()]))
        side = "N" if self.sun.latitude >= 0 else "S"
        return [
            f"Under a clear sky the next 24 hours would peak at {power.max():.4g}, at {peak}, with "
            f"{np.mean(power > 0) * 24:.1f} hours of light. The sun's course is taken as at "
            f"{abs(self.sun.latitude):.0f}°{side}.",
            f"At night the power is taken as {self.night_draw:g}.",
        ]
