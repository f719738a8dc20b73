"""`--method paper` for wind: the network of Ak et al. (2013) as published, with no calibration."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.calibration.knots import LEVELS
from spancast.errors import InputError
from spancast.history.history import History
from spancast.methods.recipe import Draft, Explanation, Issues, Recipe, random_stream
from spancast.models.intervalnet.measures import Search
from spancast.models.intervalnet.paper import UNITS, PaperNet
from spancast.notes import Note, tell
from spancast.options import ForecastOptions, flag, seconds
from spancast.quality.flags import Flag

NETWORK, CLIMATOLOGY = range(2)
_FEWEST_PAIRS = 48
"""The least examples from which the network is trained."""
_UNSUPPORTED = {
    "gives a band, not a distribution": (
        "quantiles",
        "scenarios",
        "ramp",
        "imbalance_costs",
        "threshold",
        "threshold_low",
        "blend",
    ),
    "reads only the last period's power": ("known_ahead", "observed", "cut_out"),
}
"""The options that the paper's network cannot serve, by the reason that the message gives."""


@dataclass
class WindPaperRecipe(Recipe):
    """The paper's network, which turns the last period's interval of power into the next one's."""

    sources = ("paper", "climatology")
    shortest_history = 7 * DAY
    reach = HOUR
    calibration = None

    net: PaperNet
    front: Search
    climatology: list[float]
    """The band where the period before is not whole, so that the network has no input."""

    @classmethod
    def default_horizon(cls, options: ForecastOptions) -> str:
        return options.period

    @classmethod
    def check(cls, options: ForecastOptions) -> None:
        """Refuse the options that the published network cannot serve, each with its reason."""

        def refuse(name: str, reason: str) -> InputError:
            return InputError(
                f"{flag(name)}: the paper's network {reason}. "
                f"Leave out {flag(name)}, or use the default method."
            )

        if options.horizon and options.reach > seconds(options.period):
            raise refuse("horizon", "forecasts only the next period")
        if seconds(options.delay):
            raise refuse("delay", "needs the period that has just ended")
        for reason, names in _UNSUPPORTED.items():
            for name in names:
                if getattr(options, name) not in (None, ()):
                    raise refuse(name, reason)

    @classmethod
    def fit(cls, history: History, options: ForecastOptions, now: int) -> tuple[Self, int]:
        """Train on the whole history by NSGA-II. Nothing is held back, as there is no
        calibration."""
        from spancast.models.intervalnet.paper_search import train

        inputs, targets = training_pairs(history, options, now)
        net, search = train(inputs, targets, options.coverage, random_stream(options, now))
        if search.warning:
            tell(Note("coverage-not-reached", search.warning))
        tail = (1 - options.coverage) / 2
        band = [float(np.quantile(targets[0], tail)), float(np.quantile(targets[1], 1 - tail))]
        return cls(net, search, band), now

    def forecast(self, history: History, options: ForecastOptions, issues: Issues) -> Draft:
        """The paper's band for the next period, or the usual band if the period before was not read
        whole.

        The paper gives no distribution, so the quantiles are those of a uniform one over that band.
        """
        low, high = _intervals(history, options, issues.targets - history.period)
        known = ~np.isnan(low) & (issues.targets <= issues.known_until[:, None])
        band = np.tile(self.climatology, (*known.shape, 1))
        band[known] = np.transpose(self.net.band(low[known], high[known]))
        knots = band[..., :1] + (band[..., 1:] - band[..., :1]) * LEVELS
        return Draft(knots, np.where(known, NETWORK, CLIMATOLOGY), range_band=band)

    def explain(self, history: History, options: ForecastOptions, issue: Issues) -> Explanation:
        """Say which interval the network read, and which point of the Pareto front it is."""
        draft = self.forecast(history, options, issue)
        low, high = _intervals(history, options, issue.targets[0, 0] - history.period)
        coverage, width = self.front.chosen
        lines = [
            f"The paper's network has {UNITS} hidden units, and reads one {options.intervals} "
            "interval: that of the period before.",
            f"That interval was {low:g} to {high:g}."
            if draft.source[0, 0] == NETWORK
            else "That period is not whole, so the band is the usual range of the training data.",
            f"NSGA-II tried {self.front.evaluations:,} networks, and {len(self.front.front)} are "
            "on its Pareto front.",
            f"The chosen one covers {coverage:.1%} of the training data, at a width of "
            f"{width:.1%} of their range.",
            *filter(None, [self.front.warning]),
        ]
        return Explanation("\n".join(lines), {"search": self.search()})

    def search(self) -> dict[str, Any]:
        return self.front.to_dict()


def _intervals(history: History, options: ForecastOptions, starts: IntArray) -> FloatArray:
    """The low and the high (first axis) of the readings in the periods that start at these
    moments."""
    return np.array(history.periods(starts, worst=Flag.DERATED).interval(options.intervals))


def training_pairs(
    history: History, options: ForecastOptions, now: int
) -> tuple[FloatArray, FloatArray]:
    """The paper's training data: each whole period's interval of power, and that of the next
    period.

    Both are (2, pairs), lows and then highs. A site with weather, with one reading a period or with
    too few pairs is refused.
    """
    place = "--method paper: the paper's network"
    if history.per_period < 2:
        raise InputError(
            f"{place} turns one reading a period into a band of no width. "
            "Give finer readings or a longer --period, or use the default method."
        )
    if history.ahead_names:
        raise InputError(f"{place} reads no weather. Leave it out, or use the default method.")
    ends = _intervals(history, options, np.arange(history.start, now, history.period))
    whole = ~np.isnan(ends[0, :-1] + ends[0, 1:])
    inputs, targets = ends[:, :-1][:, whole], ends[:, 1:][:, whole]
    if whole.sum() < _FEWEST_PAIRS or not np.ptp(targets):
        raise InputError(
            f"{place} needs {_FEWEST_PAIRS} pairs of whole periods in a row, not all alike. "
            "Add more history."
        )
    return inputs, targets
