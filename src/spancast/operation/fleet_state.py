"""What a fleet remembers of one site between runs, apart from the site's own model.

It is saved as an attachment of the model file, so the two are always committed together.
"""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spancast.arrays import DAY, FloatArray, IntArray
from spancast.forecasting.forecaster import Forecaster
from spancast.history.history import History
from spancast.history.regrid import averaged
from spancast.intake.delivery import Delivery


@dataclass
class FleetState:
    """A site's listed settings, and what its own file last said."""

    listing: dict[str, Any] = field(default_factory=dict)
    """The settings with which the site was fitted. Empty for a model that is in no fleet."""
    filed: NDArray[np.float32] = field(default_factory=lambda: np.zeros(0, np.float32))
    """The readings as the site's listed file last gave them, one for each step; NaN for none.

    A model that holds another value was corrected from elsewhere, and the file must not undo that.
    """
    filed_grid: list[int] = field(default_factory=lambda: [0, 1])
    """The start of the first of `filed`, and their step, in seconds."""

    @classmethod
    def of(cls, given: dict[str, Any], history: History) -> Self:
        """The state in a model's attachment."""
        state = cls(**{one.name: given[one.name] for one in fields(cls) if one.name in given})
        if state.listing and "filed" not in given:
            state._record(history, np.arange(len(history.values)), history.values)
            # Earlier releases kept rows of the start and the old value of each corrected reading.
            old = given.get("superseded", np.zeros((0, 2)))[::-1]
            state._record(history, history.count_by(old[:, 0].astype(np.int64)), old[:, 1])
        return state

    def attach_to(self, model: Forecaster) -> None:
        """Have the model's next save write this state."""
        model.attachment |= vars(self)
        model.attachment.pop("superseded", None)

    def take_filed(self, readings: Delivery, history: History) -> Delivery:
        """Remember what the site's file now says, and blank what would undo a correction.

        A reading is blanked if the file said the same last time and the model has another value.
        """
        starts, durations = readings.starts, readings.durations
        values = readings.values
        read = ~np.isnan(values) & (starts >= history.start)
        if not read.any():
            return readings
        grid = history.start, history.step
        places, means = averaged(starts[read], durations[read], values[read], *grid)
        earlier, held = self._filed_at(history, places), _at(history.values, places)
        is_corrected = (earlier == means.astype(np.float32)) & (np.abs(held - means) > 0)
        self._record(history, places, means)
        if not len(corrected := places[is_corrected]):
            return readings
        firsts, lasts = history.count_by(starts), history.count_by(starts + durations - 1)
        is_outdated = corrected.searchsorted(firsts) < corrected.searchsorted(lasts, "right")
        kept = np.where(is_outdated, np.nan, values)
        return replace(readings, values=kept)

    def _filed_at(self, history: History, places: IntArray) -> FloatArray:
        """What the site's file last said at these indices of the history's grid, or NaN."""
        start, step = self.filed_grid
        if step != history.step or (history.start - start) % step:
            return np.full(len(places), np.nan)
        return _at(self.filed, places + (history.start - start) // step)

    def _record(self, history: History, places: IntArray, values: FloatArray) -> None:
        """Remember the `values` that the site's file gives at these indices of the history's grid.

        A row that is dated over a week past the model's readings is left out, as a stray.
        """
        near = (places >= 0) & (places < len(history.values) + 7 * DAY // history.step)
        size = max(len(history.values), int(places[near].max(initial=-1)) + 1)
        self.filed = self._filed_at(history, np.arange(size)).astype(np.float32)
        self.filed[places[near]] = values[near]
        self.filed_grid = [int(history.start), int(history.step)]


def _at(values: NDArray[Any], places: IntArray) -> FloatArray:
    """The values at these places, and NaN for a place outside the array."""
    found = np.full(len(places), np.nan)
    inside = (places >= 0) & (places < len(values))
    found[inside] = values[places[inside]]
    return found
