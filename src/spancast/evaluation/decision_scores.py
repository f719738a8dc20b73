"""What a backtest's scenarios, chances, peaks and bids were worth, beside plain alternatives."""

from typing import Any, Protocol

import numpy as np

from spancast.arrays import HOUR, Columns
from spancast.decisions.bids import imbalance_cost
from spancast.decisions.paths import energy_score, variogram_score
from spancast.evaluation.comparison import PairedLoss
from spancast.evaluation.event_scores import PeakScores, RampScores, ThresholdScores
from spancast.evaluation.outcomes import Outcomes
from spancast.forecasting.decide import unit_costs
from spancast.forecasting.forecaster import Forecaster
from spancast.forecasting.scenarios import scenario_values
from spancast.methods.recipe import random_stream
from spancast.options.records import MAX_PATH_PERIODS


class _Part(Protocol):
    """The scores of one optional output, which are summed batch by batch."""

    def add(self, rows: Columns) -> None: ...

    def scores(self) -> dict[str, Any] | None: ...


class DecisionScorer:
    """Scores whichever of scenarios, ramps, thresholds and bids the options ask for.

    It takes each batch of a backtest while the model still stands where it issued that batch, since
    scenarios are drawn from the model's state.
    """

    def __init__(self, model: Forecaster, outcomes: Outcomes) -> None:
        options = model.options
        self._parts: dict[str, _Part] = {}
        if options.scenarios:
            self._parts["scenarios"] = PathScores(model, outcomes)
        if options.ramp:
            self._parts["ramps"] = RampScores(options, outcomes)
        if options.thresholds:
            self._parts["threshold"] = ThresholdScores(options, outcomes)
            if (
                not options.site_kind.generates
                and model.site.schedule.most_periods <= MAX_PATH_PERIODS
            ):
                self._parts["peaks"] = PeakScores(model, outcomes)
        if options.imbalance_costs:
            self._parts["bids"] = BidScores(model, outcomes)

    def add(self, rows: Columns) -> Columns:
        for part in self._parts.values():
            part.add(rows)
        return rows

    def scores(self) -> dict[str, Any]:
        return {name: part.scores() for name, part in self._parts.items()}


class BidScores:
    """What the bids cost in imbalance, beside bidding the median. Costs are for one unit-hour."""

    def __init__(self, model: Forecaster, outcomes: Outcomes) -> None:
        self._model, self._outcomes = model, outcomes
        self._loss = PairedLoss(outcomes, "median")

    def add(self, rows: Columns) -> None:
        model, outcomes = self._model, self._outcomes
        costs = unit_costs(model.site.history, model.options, rows["time"], rows["issued"])
        actual, hours = outcomes.of(rows["time"]), outcomes.period / HOUR
        paid = (hours * imbalance_cost(rows[name], actual, *costs) for name in ("bid", "median"))
        self._loss.add(rows["issued"], rows["time"], *paid)

    def scores(self) -> dict[str, Any]:
        return {"costs": self._model.options.imbalance_costs, "cost": self._loss.scores()}


_MOST_PATHS_SCORED = 500
_SCORE_PATHS_EVERY = 5 * HOUR  # which works its way round the clock
_SHUFFLE_STREAM = 603


class PathScores:
    """The energy and variogram scores of scenarios, on a sample of the issues.

    The rival has the same values in each period, shuffled, and so no dependence between periods.
    """

    def __init__(self, model: Forecaster, outcomes: Outcomes) -> None:
        self._model, self._outcomes = model, outcomes
        self._count = min(model.options.scenarios or 0, _MOST_PATHS_SCORED)
        self._losses = {
            name: PairedLoss(outcomes, "independent") for name in ("energy", "variogram")
        }

    def add(self, rows: Columns) -> None:
        """Draw scenarios for a sample of a batch's issues, and add their scores and the rival's.

        Every daily issue is scored, or else one in five hours. An issue with any outcome missing is
        skipped.
        """
        model, outcomes = self._model, self._outcomes
        issues = np.unique(rows["issued"])
        if model.options.issue_at is None:
            issues = issues[issues % _SCORE_PATHS_EVERY < outcomes.period]
        for issued in issues[:, None]:
            made = model.site.engine.forecast(issued, model.site.schedule.known_until(issued))
            times = made.issues.targets[0]
            actual = outcomes.of(times)
            if np.isnan(actual).any():
                continue
            paths = scenario_values(made, self._count)[0]
            rng = random_stream(model.options, int(issued[0]), _SHUFFLE_STREAM)
            sides = paths, rng.permuted(paths, axis=1)
            for name, rule in (("energy", energy_score), ("variogram", variogram_score)):
                losses = np.array([[rule(actual, side)] for side in sides])
                self._losses[name].add(issued, times[-1:], *losses)

    def scores(self) -> dict[str, Any]:
        return {"paths": self._count} | {n: found.scores() for n, found in self._losses.items()}
