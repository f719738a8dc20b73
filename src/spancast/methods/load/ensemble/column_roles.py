"""The part that each known-ahead column plays: the temperature, or another input."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spancast.arrays import FloatArray
from spancast.weather.names import TEMPERATURE, TEMPERATURES, quantity_of

_FEWEST_DAYS = 10
"""A column must be known for this long to be an input."""
_LEAST_EXPLAINED, _LEAST_GAIN, _SAME_WEATHER = 0.03, 0.005, 0.8
"""To pass for the temperature, a column must explain this share of the daily errors. Another joins
it if that costs less than the second share, and the two correlate this well."""


@dataclass
class ColumnRoles:
    """Which known-ahead columns the ensemble reads, by their places in `History.ahead_names`.

    Its channels are the temperature, if there is one, and then the others.
    """

    stations: list[int]
    """Their mean is the temperature."""
    others: list[int]
    means: FloatArray
    spreads: FloatArray
    limits: FloatArray
    """Of every column, in its own unit; the limits are (2, columns)."""

    @classmethod
    def of(cls, ahead: FloatArray, holidays: list[int]) -> Self:
        """Find the mean, the standard deviation and the clipping limits of each known-ahead column.

        `ahead` is (days, columns, 24). The limits are the 0.2% and 99.8% quantiles. The `holidays`
        columns and those with too few values are passed over. No column is yet chosen as an input.
        """
        count = ahead.shape[1]
        columns = cls([], [], np.zeros(count), np.ones(count), np.zeros((2, count)))
        for at, column in enumerate(ahead.swapaxes(0, 1)):
            known = column[~np.isnan(column)]
            if at not in holidays and len(known) >= _FEWEST_DAYS * 24:
                low, high = np.quantile(known, [0.002, 0.998])
                known = known.clip(low, high)
                columns.means[at], columns.spreads[at] = known.mean(), known.std() or 1
                columns.limits[:, at] = low, high
        return columns

    @property
    def usable(self) -> list[int]:
        """The columns that were known for long enough, and varied."""
        return np.flatnonzero(self.limits[0] < self.limits[1]).tolist()

    @property
    def channels(self) -> int:
        """The number of inputs: the temperature, if there is one, and each other column."""
        return bool(self.stations) + len(self.others)

    def with_every_input(self, names: list[str], values: FloatArray, residual: FloatArray) -> Self:
        """Make every usable column an input, and find which of them are the temperature.

        They are found by name, or else as what best explains each day's `residual`.
        """
        named = [at for at in self.usable if quantity_of(names[at]) in TEMPERATURES]
        stations = [at for at in named if quantity_of(names[at]) is TEMPERATURE]
        scaled = (values.swapaxes(1, 2) - self.means) / self.spreads
        stations = stations or _likeliest_stations(named or self.usable, scaled, residual)
        return replace(
            self, stations=stations, others=[at for at in self.usable if at not in stations]
        )

    def unit(self) -> tuple[FloatArray, FloatArray]:
        """The mean and standard deviation of each input, in the user's unit, with the temperature
        first.
        """
        groups = [self.stations] * bool(self.stations) + [[at] for at in self.others]
        means, spreads = (
            np.array([part[g].mean() for g in groups]) for part in (self.means, self.spreads)
        )
        return means, spreads

    def names(self, names: list[str]) -> list[str]:
        """The user's name for each input, with the temperature first, from the `names` of all
        columns.
        """
        own = [names[at] for at in self.stations]
        temperature = own if len(own) < 2 else [f"the mean of {', '.join(own)}"]
        return temperature + [names[at] for at in self.others]

    def read(self, values: FloatArray) -> FloatArray:
        """Standardise the known-ahead columns (n, days, columns, 24) into inputs (n, days, inputs,
        24).

        The temperature comes first, as the mean of the stations that are known. It may pass the
        range of the history, up to 8 standard deviations. The other columns are clipped to that
        range.
        """
        low, high = self.limits[:, self.others, None]
        channels = values[:, :, self.others].clip(low, high)
        channels = (channels - self.means[self.others, None]) / self.spreads[self.others, None]
        if self.stations:
            own = values[:, :, self.stations] - self.means[self.stations, None]
            own /= self.spreads[self.stations].mean()
            known = ~np.isnan(own)
            count = np.where(known.any(axis=2), known.sum(axis=2), np.nan)
            temperature = (np.where(known, own, 0).sum(axis=2) / count).clip(-8, 8)
            channels = np.concatenate([temperature[:, :, None], channels], axis=2)
        return channels.astype(np.float32)


def _likeliest_stations(
    candidates: list[int], scaled: FloatArray, residual: FloatArray
) -> list[int]:
    """The columns that act like a temperature.

    The first is the one whose piecewise linear response best explains the daily `residual`. Those
    that move with it join it, unless that makes the fit worse.
    """

    def explained(stations: list[int]) -> float:
        """The share of the daily residual that changes in these columns' mean explain.

        The response may bend at ±0.5 standard deviations. What chance would explain is taken off.
        """
        daily = scaled[..., stations].mean(axis=(1, 2))
        bends = np.maximum(daily[:, None], [-np.inf, -0.5, 0.5])
        rows = np.column_stack([np.diff(bends, axis=0), residual[1:]])
        rows = rows[~np.isnan(rows).any(axis=1)]
        if len(rows) < _FEWEST_DAYS:
            return 0
        left = rows[:, -1] - rows[:, :-1] @ np.linalg.lstsq(rows[:, :-1], rows[:, -1])[0]
        by_chance = 12 / len(rows)
        return float(1 - (left @ left) / (rows[:, -1] @ rows[:, -1] + 1e-12) - by_chance)

    ranked = sorted(candidates, key=lambda at: -explained([at]))
    if not ranked or explained(ranked[:1]) < _LEAST_EXPLAINED:
        return []
    stations = ranked[:1]
    for at in ranked[1:]:
        products = scaled[..., at] * scaled[..., stations[0]]
        alike = np.nansum(products) > _SAME_WEATHER * np.count_nonzero(~np.isnan(products))
        if alike and explained([*stations, at]) > explained(stations) - _LEAST_GAIN:
            stations.append(at)
    return sorted(stations)
