"""What a weather forecast says of a period: how clear the sky is around it, and the sun's place.

Sunlight enters as a clear-sky index: its forecast over what a clear sky would give.
"""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.history.history import History
from spancast.methods.generation.blocks import Block, Blocks, waves
from spancast.methods.generation.past import PastPeriods
from spancast.methods.generation.scale import Scale
from spancast.methods.generation.weather_inputs import Term, WeatherInputs
from spancast.methods.solar.clear_sky import ClearSky
from spancast.methods.solar.lights import (
    Light,
    clear_sky_index,
    correlation,
    is_sunlight,
    stamp_shift,
)
from spancast.methods.solar.sun import SLOTS, YEAR, Sun, interpolate
from spancast.weather.names import ASTRONOMICAL, quantity_of

_AROUND = (HOUR * np.array([-7, -5, -3, -2, -1, -0.4, 0, 0.4, 1, 2, 3, 5, 7])).astype(np.int64)
"""The seconds from a period's middle at which its weather is read; and below, those of the day
before."""
_YESTERDAY = HOUR * np.array([-27, -24, -21])
_CENTRE = len(_AROUND) // 2
_DURING, _NEAR = slice(5, 8), slice(3, 10)
"""The places in `_AROUND` within the period, and within two hours of it."""
_SAME_HOURS, _BEFORE, _AFTER = [2, 6, 10], [0, 2], [10, 12]
"""Places in `_AROUND`. The first has the hours of `_YESTERDAY`."""
_WINDOWS = [slice(0, 3), slice(3, 5), slice(8, 10), slice(10, 13)]
"""The places of the spans before and after the period that each get an index of their own."""
_MOST_LIGHTS, _MOST_OTHERS, _MOST_SAMPLES = 8, 16, 3000
"""The most sunlight columns and other columns that are used, and the most periods that choose
them."""
_ALIKE = 0.9
"""A light of the same quantity is averaged with the best if it has this share of its
correlation."""


@dataclass
class SolarInputs(WeatherInputs):
    """A solar plant's weather as inputs: which columns are sunlight, and which others are used."""

    lookahead = 11 * HOUR
    terms = (
        Term(
            0.8,
            100,
            {
                "baseline": 1.8,
                "sun's height": 3,
                "time of day": 2,
                "unsettled sky": 4,
                "index around": 6,
                "other columns": 9,
            },
        ),
        Term(0.5, 40, {"time of day": 0.9, "baseline": 2}),
        Term(
            0.45,
            80,
            {
                "other columns": 4.5,
                "other columns around": 7,
                "baseline": 2,
                "index of the day": 4,
                "sun's height": 5,
            },
        ),
    )

    lights: list[Light]
    """Best first, as are the others."""
    alike: list[int]
    """The places of the best light and its like: other models' or places' forecasts of it."""
    others: list[int]
    typical: FloatArray
    """The mean size of each other column that is mostly near zero, such as rain; else zero."""
    shift: int
    """The seconds by which the weather's stamps are late."""
    line: FloatArray
    """The intercept and slope of the warped share against the leading input."""

    @classmethod
    def fit(cls, history: History, scale: Scale, past: PastPeriods) -> Self | None:
        """Choose a solar plant's weather inputs from past periods. None if no column follows its
        power.

        It finds the sunlight columns and how late their stamps are, and ranks all columns by their
        correlation with the share of clear-sky power. A straight line on the best gives a first
        forecast.
        """
        some = slice(None, None, len(past.starts) // _MOST_SAMPLES + 1)
        starts, warped, weights = past.starts[some], past.warped[some], past.weights[some]
        middles, power = starts + history.period // 2, scale.warp.inverse(warped) * weights
        day_and_night = np.array([middles, middles - DAY // 2])
        columns = history.ahead(day_and_night, starts).transpose(2, 0, 1)
        ground, plant = _clear_skies(scale, day_and_night)
        # Light that was computed from the sun's position alone says nothing of the weather.
        computed = [
            at for at, name in enumerate(history.ahead_names) if quantity_of(name) in ASTRONOMICAL
        ]
        columns[computed] = np.nan
        sunlit = [at for at, values in enumerate(columns) if is_sunlight(values, ground)]
        best = max(sunlit, key=lambda at: correlation(columns[at, 0], power), default=None)
        shift = 0 if best is None else stamp_shift(history, best, starts, _sun(scale).noon)

        inputs = history.ahead(middles + shift, starts).T
        inputs[computed] = np.nan
        sunlit = [at for at in sunlit if not np.isnan(inputs[at]).all()]
        lights = [Light.fit(at, inputs[at], ground[0], plant[0]) for at in sunlit]
        for light in lights:
            inputs[light.column] = light.index(inputs[light.column], ground[0], plant[0])
        strengths = np.abs([correlation(values, warped, weights) for values in inputs])
        lights = sorted(lights, key=lambda light: -strengths[light.column])[:_MOST_LIGHTS]
        order = [int(at) for at in np.argsort(-strengths, kind="stable") if strengths[at] > 0]
        others = [at for at in order if at not in sunlit][:_MOST_OTHERS]
        if not order:
            return None
        kinds = [(quantity_of(history.ahead_names[one.column]), one.tilted) for one in lights]
        alike = [
            at
            for at, one in enumerate(lights)
            if kinds[at] == kinds[0]
            and strengths[one.column] > _ALIKE * strengths[lights[0].column]
        ] or [0][: len(lights)]
        leading = _mean(inputs[[lights[at].column for at in alike] or others[:1]])
        known = ~np.isnan(leading)
        line = np.polynomial.polynomial.polyfit(leading[known], warped[known], 1, w=weights[known])
        return cls(
            lights, alike, others, np.array([_typical(inputs[at]) for at in others]), shift, line
        )

    def selected(self, history: History) -> list[str]:
        columns = [light.column for light in self.lights] or self.others[:1]
        return [history.ahead_names[at] for at in columns]

    def expected(
        self, history: History, scale: Scale, moments: IntArray, issued: int | IntArray
    ) -> FloatArray:
        """A rough forecast of the transformed share of clear-sky power, from the weather known at
        `issued`.

        It is a straight line on the best sunlight column's clear-sky index, or else on the best
        other column.
        """
        columns = history.ahead(moments + self.shift, issued)
        if self.lights:
            clear = _clear_skies(scale, moments)[self.lights[0].tilted]
            leading = clear_sky_index(self._light(columns)[..., 0], clear)
        else:
            leading = columns[..., self.others[0]]
        return np.asarray(self.line[0] + self.line[1] * leading)

    def blocks(self, history: History, scale: Scale, middles: IntArray, issued: IntArray) -> Blocks:
        """Each period's inputs: the sun's place, the clear-sky indices around it, and the other
        columns with their changes."""
        moments = middles + np.append(_AROUND, _YESTERDAY)[:, None]
        columns = history.ahead(moments + self.shift, issued)
        ground, plant = _clear_skies(scale, moments)
        others, skewed = columns[..., self.others], self.typical > 0
        others[..., skewed] = np.arcsinh(others[..., skewed] / self.typical[skewed])
        today, yesterday = slice(len(_AROUND)), slice(len(_AROUND), None)
        # Air that turns colder, damper or windier tells of fronts that the forecast light missed.
        changes = [
            _mean(others[_SAME_HOURS]) - _mean(others[yesterday]),
            _mean(others[_AFTER]) - _mean(others[_BEFORE]),
        ]
        angle = _sun(scale).places(middles)[1] * (2 * np.pi / SLOTS)
        gain = clear_sky_index(plant[_CENTRE], ground[_CENTRE])
        blocks = {
            "sun's height": Block(
                np.column_stack([np.sqrt(ground[_CENTRE]), plant[_CENTRE], gain]), slope=0.1
            ),
            "time of day": Block(np.column_stack([np.sin(angle), np.cos(angle)])),
            "season": replace(waves(middles, [YEAR], noise=2), slope=0),
            "other columns": Block(_mean(others[_DURING]), slope=0.06),
            "other columns around": Block(
                np.hstack([_mean(others[_NEAR]), _mean(others[today])]), slope=0.06
            ),
            "changes of other columns": Block(np.hstack(changes), slope=0.06),
        }
        if not self.lights:
            return blocks
        light, clear = self._light(columns), (ground, plant)[self.lights[0].tilted]
        before = _mean(clear_sky_index(light[yesterday, :, 0], clear[yesterday]))
        blocks["index yesterday"] = Block(before, slope=0.06)
        return blocks | self._light_blocks(light[today], ground[today], plant[today])

    def _light(self, columns: FloatArray) -> FloatArray:
        """The sunlight columns (last axis), each over its own clear-sky peak, with the best first.

        The best is replaced by its mean with any other good forecasts of the same quantity.
        """
        light = columns[..., [one.column for one in self.lights]]
        light /= [one.clear for one in self.lights]
        if len(self.alike) > 1:
            light[..., 0] = _mean(np.moveaxis(light[..., self.alike], -1, 0))
        return light

    def _light_blocks(self, light: FloatArray, ground: FloatArray, plant: FloatArray) -> Blocks:
        """The clear-sky index in the period, around it and over its day, and how unsettled it is.

        The first axis of each argument is `_AROUND`. `ground` and `plant` are the two clear skies.
        """
        clear = np.stack([plant if one.tilted else ground for one in self.lights], axis=-1)
        clear[np.isnan(light)] = np.nan

        def index(window: slice, count: int | None = None) -> FloatArray:
            return clear_sky_index(_mean(light[window, :, :count]), _mean(clear[window, :, :count]))

        day = index(slice(None))
        spread = clear_sky_index(_mean(np.abs(light - day * clear)), _mean(clear))[:, 0]
        steps = np.diff(clear_sky_index(light[_NEAR, :, 0], clear[_NEAR, :, 0]), axis=0)
        over_plant = clear_sky_index(_mean(light[_DURING, :, 0]), plant[_CENTRE])
        return {
            "clear-sky index": Block(index(_DURING), noise=0.5, slope=0.2),
            "light over clear-sky power": Block(over_plant, noise=0.5, slope=0.2),
            "index around": Block(np.hstack([index(window, 1) for window in _WINDOWS]), slope=0.1),
            "index nearby": Block(index(_NEAR), slope=0.15),
            "index of the day": Block(day, slope=0.1),
            "unsettled sky": Block(np.column_stack([spread, _mean(np.abs(steps))])),
        }


def _sun(scale: Scale) -> Sun:
    """The sun's course at a solar plant, whose scale is always its clear-sky power."""
    return cast(ClearSky, scale).sun


def _clear_skies(scale: Scale, moments: IntArray) -> tuple[FloatArray, FloatArray]:
    """The clear-sky light on level ground, and the plant's clear-sky power. Both peak near one."""
    sun, table = _sun(scale), cast(ClearSky, scale).table
    places = sun.places(moments)
    ground, plant = (interpolate(one, HOUR, *places) for one in (sun.irradiance, table))
    return ground, plant / float(table.max())


def _mean(values: FloatArray) -> FloatArray:
    """Of the known values along the first axis, summed in order so that batches agree."""
    total = values.cumsum(axis=0)[-1]
    if not np.isnan(total).any():
        return np.asarray(total / len(values))
    known = ~np.isnan(values)
    count = known.sum(axis=0)
    return np.asarray(sum(np.where(known, values, 0)) / np.where(count > 0, count, np.nan))


def _typical(values: FloatArray) -> float:
    """The scale of a column that is mostly near zero, such as rain. Zero for any other column."""
    low, median, mean = np.nanquantile(values, 0.01), np.nanmedian(values), np.nanmean(values)
    return float(mean / 2) if low >= 0 and median < mean / 2 else 0
