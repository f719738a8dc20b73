"""The fuzzy network, and how it predicts. Plain NumPy.

    output = linear part + sum over rules of strength * (constant + slope on the inputs)

A rule's strength is its certainty times the product of the edges that it is linked to. An edge is a
sigmoid of one attribute, which starts at a cut between two terms. Unit 0 has no links and always
fires, so there is an answer where no rule applies. With no inputs, only the constants remain.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from spancast.arrays import FloatArray, IntArray
from spancast.models.weights import Weights
from spancast.roughsets.rules import Condition, Rule

SHIFT_GAIN = 3
"""Edges move this many times faster than the other weights."""
_SATURATED, _FAINTEST = 15, -25
"""An edge is flat beyond this many widths from its cut, and no rule is weaker than e to this power.
Both keep single precision in range."""
_FALLBACK_CERTAINTY = 0.01
"""The vote of unit 0, which decides only where no rule fires."""


class NetworkInputs(NamedTuple):
    """One row for each case, in single precision."""

    attributes: FloatArray
    """What the rules' conditions read, in the unit of their cuts. NaN meets each edge by half."""
    inputs: FloatArray
    """What the linear part and the rules' slopes read, on a scale near 1. May have no columns."""
    context: FloatArray
    """What the slopes vary with, such as the hour. It may have no columns."""

    @classmethod
    def of(cls, attributes: FloatArray, inputs: FloatArray | None = None) -> Self:
        nothing = np.zeros((len(attributes), 0), np.float32)
        inputs = nothing if inputs is None else inputs.astype(np.float32)
        return cls(attributes.astype(np.float32), inputs, nothing)


class Pass(NamedTuple):
    """What one pass through the network computed."""

    output: FloatArray
    reach: FloatArray
    """How far inside each edge the case lies, before the edge's shift."""
    degrees: FloatArray
    strengths: FloatArray
    factors: FloatArray
    """The few combinations of the inputs that all slopes share, then the linear part."""
    gains: FloatArray
    mixed: FloatArray
    """The rules' weight on each factor, then their constant."""


@dataclass
class FuzzyNetwork:
    """A Takagi-Sugeno network with one unit for each rule. The module's docstring gives its
    formula."""

    attribute: IntArray
    cut: FloatArray
    slope: FloatArray
    """For each edge: what it reads, where it started, and its first slope, negative if it falls."""
    links: FloatArray
    """(edges, units) 1 where a unit is linked to an edge. Unit `r + 1` is rule `r`."""
    certainty: FloatArray
    normalised: bool
    """Whether strengths sum to 1, so that the rules vote. Otherwise their effects add up."""
    weights: Weights

    @classmethod
    def from_rules(
        cls,
        rules: Sequence[Rule],
        constants: FloatArray,
        cuts: Sequence[FloatArray],
        widths: FloatArray,
        cases: NetworkInputs,
        rng: np.random.Generator,
        *,
        normalised: bool,
        factors: int = 0,
    ) -> Self:
        """Build an untrained Takagi-Sugeno network, with one unit for each rule and a default unit.

        A rule's output starts at its entry of `constants`, so centre the targets on 0. Each bound
        of a condition becomes a sigmoid at its attribute's cut, which rises from 0.27 to 0.73 over
        two `widths`. `cases` gives only the numbers of columns. With `normalised` the rules vote,
        and otherwise their effects add. `factors` is the rank of their slopes on the inputs.
        """
        linked = [[e for part in rule.conditions for e in _edges(part, cuts)] for rule in rules]
        edges = sorted({edge for own in linked for edge in own})
        links = np.array([[False, *(edge in own for own in linked)] for edge in edges], np.float32)
        attribute = np.array([edge[0] for edge in edges], np.int64)
        cut, side = np.array([edge[1:] for edge in edges], np.float32).reshape(-1, 2).T
        certainty = [_FALLBACK_CERTAINTY if normalised else 1, *(rule.certainty for rule in rules)]
        inputs, units = cases.inputs.shape[1], len(rules) + 1
        projection = rng.normal(size=(inputs, factors + 1)) * 0.3 / np.sqrt(max(inputs, 1))
        projection[:, -1] = 0
        mixing = rng.normal(size=(units, factors + 1)) * 0.05
        mixing[:, -1] = [0, *constants]
        gating = rng.normal(size=(cases.context.shape[1], factors)) * 0.1
        gating += rng.normal(size=factors) * 0.3
        still = np.zeros(len(edges))
        return cls(
            attribute,
            cut.copy(),
            (side / widths[attribute]).astype(np.float32),
            links.reshape(len(edges), units),
            np.array(certainty, np.float32),
            normalised,
            Weights.starting_at([projection, np.zeros(factors + 1), mixing, gating, still, still]),
        )

    def predict(self, cases: NetworkInputs) -> FloatArray:
        """The output for each case, from the averaged weights."""
        return self.run(cases, self.weights.averaged()).output

    def linear_weights(self) -> FloatArray:
        """The linear part's weight on each input."""
        return self.weights.averaged()[0][:, -1]

    def membership(
        self, condition: Condition, cuts: Sequence[FloatArray], values: FloatArray
    ) -> FloatArray:
        """The trained degree to which values of its attribute meet one condition of a rule."""
        attributes = np.repeat(values[:, None], len(cuts), axis=1)
        degrees = self._degrees(attributes, *self.weights.averaged()[-2:])[1]
        own = np.zeros(len(self.cut), bool)
        for attribute, cut, side in _edges(condition, cuts):
            own |= (self.attribute == attribute) & (self.cut == cut) & (self.slope * side > 0)
        return np.asarray(degrees[:, own].prod(axis=1))

    def run(self, cases: NetworkInputs, weights: list[FloatArray]) -> Pass:
        """One forward pass with these weights, keeping what training and explanations need.

        A rule's strength is its certainty times the product of its memberships. The output is a
        linear part, plus each rule's constant and low-rank slopes, weighted by its strength.
        """
        projection, offset, mixing, gating, steepness, shift = weights
        reach, degrees = self._degrees(cases.attributes, steepness, shift)
        strengths = np.exp(np.maximum(np.log(degrees) @ self.links, _FAINTEST))
        strengths *= self.certainty
        if self.normalised:
            strengths /= strengths.sum(axis=1, keepdims=True)
        factors = cases.inputs @ projection + offset
        gains = 1 + cases.context @ gating
        mixed = strengths @ mixing
        slopes = np.einsum("ij,ij->i", factors[:, :-1] * gains, mixed[:, :-1])
        output = factors[:, -1] + mixed[:, -1] + slopes
        return Pass(output, reach, degrees, strengths, factors, gains, mixed)

    def _degrees(
        self, attributes: FloatArray, steepness: FloatArray, shift: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Each case's signed distance from each sigmoid's cut, and its degree of membership from 0
        to 1.

        Both are (cases, sigmoids). `steepness` and `shift` are the sigmoids' trained weights. A
        missing attribute counts as lying on the cut.
        """
        reach = (attributes.take(self.attribute, axis=1) - self.cut) * self.slope
        reach[np.isnan(reach)] = 0
        reach = reach.clip(-_SATURATED, _SATURATED) * np.exp(steepness)
        return reach, 1 / (1 + np.exp(np.minimum(-SHIFT_GAIN * shift - reach, -_FAINTEST)))


def _edges(condition: Condition, cuts: Sequence[FloatArray]) -> list[tuple[int, float, int]]:
    """The one or two sigmoids that bound a rule's condition, each as its attribute, cut and side.

    The side is 1 for a lower bound and -1 for an upper one. An open end has none.
    """
    attribute, first, last = condition
    sides = [(first - 1, 1), (last, -1)]
    own = cuts[attribute]
    return [(attribute, float(own[at]), side) for at, side in sides if 0 <= at < len(own)]
