"""The scale on which the models see load."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import FloatArray

_KNEE = 0.5
_NEAR_ZERO = 0.15


@dataclass
class Scale:
    """Load as a logarithm, in units of its usual swing. Near and below zero it runs straight."""

    shift: float
    knee: float
    unit: float

    @classmethod
    def of(cls, hourly: FloatArray) -> Self:
        """From (days, 24) readings, with NaN for those missing."""
        low, high = np.nanquantile(hourly, [0.01, 0.99]).tolist()
        high = max(high, low + 1e-6 * abs(low), low + 1e-12)
        shift = high - 2 * low if low < _NEAR_ZERO * high else 0.0
        scale = cls(shift, _KNEE * (low + shift), 1.0)
        weeks = np.array_split(scale.to_log(hourly), max(len(hourly) // 7, 1))
        variances = [np.nanvar(week) for week in weeks if not np.isnan(week).all()]
        scale.unit = max(float(np.sqrt(np.mean(variances))), 1e-4)
        return scale

    def to_log(self, load: FloatArray) -> FloatArray:
        ratio = (load + self.shift) / self.knee
        logs = np.log(np.maximum(ratio, 1)) + np.minimum(ratio - 1, 0)
        return np.asarray(logs / self.unit, np.float32)

    def to_load(self, logs: FloatArray) -> FloatArray:
        logs = logs.astype(np.float64) * self.unit
        return np.asarray(self.knee * (np.exp(logs.clip(0, 30)) + np.minimum(logs, 0)) - self.shift)
