"""A day's mean load from its weather, by the rough-set fuzzy network of Wang (2016), steps 2 to
6."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spancast.arrays import FloatArray
from spancast.models.fuzzynet.network import FuzzyNetwork, NetworkInputs
from spancast.roughsets.discretise import cluster_cuts, discretise, to_terms
from spancast.roughsets.rules import Rule

CLASSES = 5
"""The number of classes into which the daily load is cut, as in the paper."""
_EDGE_WIDTH = 0.2  # of the attribute's standard deviation
_SMALL_ENOUGH, _LEAST_GAIN = 0.1, 0.005
"""Training stops at this root mean square error, in standard deviations of the load, or when a
round gains less than this share."""
_MOST_ROUNDS, _STEPS_A_ROUND, _BATCH, _RATE = 20, 100, 64, 0.005
"""The rounds of training, the steps in each, the days in a batch and the learning rate."""


@dataclass
class DailyNetwork:
    """The reduct of the weather attributes, the rules on it, and the fuzzy network made from them.

    Attributes are column numbers. A rule's outcome is a place in `class_loads`. `centre` and
    `scale` are the mean and the standard deviation of the daily load.
    """

    ranges: FloatArray
    cuts: list[FloatArray]
    class_loads: FloatArray
    dependency: float
    core: list[int]
    reduct: list[int]
    rules: list[Rule]
    centre: float
    scale: float
    network: FuzzyNetwork

    @classmethod
    def from_days(
        cls, weather: FloatArray, terms: list[int], loads: FloatArray, rng: np.random.Generator
    ) -> Self:
        """Find a rough-set reduct of the daily weather, induce its rules, and wire a network from
        them.

        `weather` is (days, attributes), and `terms` says into how many ranges each attribute is
        cut. The daily `loads` are cut into classes by k-means. The network is not yet trained.
        """
        from spancast.roughsets import DecisionTable, decision_rules, genetic_reduct

        codes, cuts = discretise(weather, terms)
        classes = np.unique(to_terms(loads, cluster_cuts(loads, CLASSES)), return_inverse=True)[1]
        class_loads = np.bincount(classes, loads) / np.bincount(classes)
        table = DecisionTable(codes, classes)
        found = genetic_reduct(table, int(rng.integers(2**32)))
        core, reduct = (
            np.flatnonzero(table.subset(s)).tolist() for s in (found.core, found.attributes)
        )
        dependency = table.dependency()
        # With no day decided, the empty set is a reduct, and would say nothing of the weather.
        reduct = reduct if dependency else list(range(len(terms)))
        rules = decision_rules(table, reduct)
        centre, scale = float(loads.mean()), float(loads.std()) or 1.0
        constants = (class_loads[[int(rule.outcome) for rule in rules]] - centre) / scale
        widths = _EDGE_WIDTH * weather.std(axis=0)
        network = FuzzyNetwork.from_rules(
            rules, constants, cuts, widths, NetworkInputs.of(weather), rng, normalised=True
        )
        ranges = np.quantile(weather, [0.01, 0.99], axis=0).T.copy()
        return cls(
            ranges, cuts, class_loads, dependency, core, reduct, rules, centre, scale, network
        )

    def train(self, weather: FloatArray, loads: FloatArray, rng: np.random.Generator) -> None:
        """Move memberships and outputs until the error is small enough, or stops falling."""
        from spancast.models.fuzzynet.gradient import train_network

        cases, targets = NetworkInputs.of(weather), (loads - self.centre) / self.scale
        rates, before = np.full(_STEPS_A_ROUND, _RATE), np.inf
        for _ in range(_MOST_ROUNDS):
            error = float(np.sqrt(np.mean((self.network.predict(cases) - targets) ** 2)))
            if error <= _SMALL_ENOUGH or error > (1 - _LEAST_GAIN) * before:
                break
            batches = rng.integers(len(loads), size=(_STEPS_A_ROUND, _BATCH))
            train_network(self.network, cases, targets, batches, rates)
            before = error

    def predict(self, weather: FloatArray) -> FloatArray:
        """Each day's mean load. NaN where the reduct has attributes and none of them is known."""
        distinct, which = np.unique(weather, axis=0, return_inverse=True)
        # A day at a time, since BLAS rounds by the size of the batch.
        outputs = np.array(
            [self.network.predict(NetworkInputs.of(day[None]))[0] for day in distinct], float
        )
        blind = np.isnan(weather[:, self.reduct]).all(axis=1) & bool(self.reduct)
        return np.where(blind, np.nan, self.centre + self.scale * outputs[which])

    def shares(self, day: FloatArray) -> FloatArray:
        """Each unit's share of the vote. Unit 0 is the default, and unit `r + 1` is rule `r`."""
        seen = self.network.run(NetworkInputs.of(day[None]), self.network.weights.averaged())
        return np.asarray(seen.strengths[0], np.float64)

    def unit_loads(self) -> FloatArray:
        """The load that each unit votes for."""
        _, offset, mixing, *_ = self.network.weights.averaged()
        return np.asarray(self.centre + self.scale * (mixing[:, -1] + offset[-1]).astype(float))
