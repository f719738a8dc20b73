"""Inputs from --observed columns: where each stands, how it moved, and how far it leads power."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import FloatArray, IntArray
from spancast.history.vintages import Feed
from spancast.methods.generation.blocks import Block, Blocks
from spancast.methods.generation.signals import RunningSums, Signals
from spancast.weather.names import wind_directions

_CHANGE_HOURS = np.array([0, 0.5, 1, 3, 24])
"""The spans over which a column's change is taken. Zero stands for one reading."""
_MEAN_HOURS = np.array([2, 6, 24])
"""The spans of its trailing means."""
_VEER_HOURS = np.array([1, 3, 9])
"""The spans over which a direction's turn is taken."""
_LEVELS = np.linspace(0, 1, 21)
"""The quantiles by which a column is mapped to the site's power."""
_NOISE, _ALL_MISSING, _ONE_MISSING = 1.8, 0.06, 0.03
"""The training noise of these inputs, and the shares of rows in which all of them, or any one, is
blanked."""


@dataclass
class ObservedInputs:
    """The `--observed` columns as inputs. Each is mapped, quantile by quantile, to the scale of the
    site's own warped power, so that its unit does not matter."""

    directions: list[list[int]]
    """The places of each direction's sine and cosine. `plain` has those of the other columns."""
    plain: list[int]
    quantiles: FloatArray
    """(plain, levels)"""
    warped: FloatArray
    """(levels,) The site's own."""

    @classmethod
    def fit(cls, signals: Signals, places: IntArray) -> Self | None:
        """Fit a quantile mapping from each `--observed` column to the site's own transformed power.

        `places` are the indices of the readings to fit on. Wind directions and empty columns are
        not mapped. Returns None if the site has no such columns.
        """
        if (feed := signals.history.feeds.get(Feed.OBSERVED)) is None:
            return None
        directions, columns = wind_directions(feed.names), signals.observed[places].T
        paired = {place for pair in directions for place in pair}
        plain = [
            at for at, one in enumerate(columns) if at not in paired and np.isfinite(one).any()
        ]
        quantiles = np.array([np.nanquantile(columns[at], _LEVELS) for at in plain])
        return cls(directions, plain, quantiles, np.quantile(signals.warped[places], _LEVELS))

    def blocks(self, signals: Signals, places: IntArray, roughness: FloatArray) -> Blocks:
        """The networks' inputs from each `--observed` column, at the readings with the indices
        `places`.

        A plain column is mapped to the scale of the site's power, and gives its level, its changes
        over `roughness` (the recent size of the power's changes) and its excess over that power. A
        wind direction gives two harmonics and its recent turns. A missing value gives NaN.
        """
        lags = np.maximum(_CHANGE_HOURS * signals.per_hour, 1).astype(np.int64)
        widths, level = _MEAN_HOURS * signals.per_hour, signals.warped[places]
        own_means, blocks = signals.level.mean(places, widths), {}
        first = places.min() - widths[-1]
        rows = places - first
        for at, quantiles in zip(self.plain, self.quantiles, strict=True):
            values = np.interp(
                signals.observed[first : places.max() + 1, at], quantiles, self.warped
            )
            sums = RunningSums(values)
            now, means = values[rows], sums.mean(rows, widths)
            moves = np.vstack([now - values[rows - lags[:, None]], now - means])
            leads = np.vstack([now - level, (now - level) - (means - own_means)[1:]])
            steps = np.sqrt(np.concatenate([lags, widths]))[:, None]
            columns = [now, *np.arcsinh(moves / roughness / steps), *leads]
            blocks[f"observed {at}"] = Block(np.column_stack(columns), _NOISE)
        for east, north in self.directions:
            earlier = places - np.append(0, _VEER_HOURS * signals.per_hour)[:, None]
            bearings = signals.observed[earlier, north] + 1j * signals.observed[earlier, east]
            now, turns = bearings[0], bearings[0] * bearings[1:].conj()
            waves = [part for power in (now, now**2) for part in (power.real, power.imag)]
            columns = [*waves, *turns.imag, *turns.real]
            blocks[f"observed {east}"] = Block(np.column_stack(columns), _NOISE)
        return blocks


def with_gaps(blocks: Blocks, rng: np.random.Generator) -> Blocks:
    """Blank some rows' observed columns, singly and all at once, as live feeds will."""
    rows = len(blocks["level"].values)
    all_missing, gapped = rng.random(rows) < _ALL_MISSING, dict(blocks)
    for name, block in blocks.items():
        if name.startswith("observed"):
            missing = all_missing | (rng.random(rows) < _ONE_MISSING)
            gapped[name] = Block(np.where(missing[:, None], np.nan, block.values), block.noise)
    return gapped
