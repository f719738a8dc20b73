"""Training of the fuzzy network: memberships, constants and slopes all move."""

import numpy as np

from spancast.arrays import FloatArray, IntArray
from spancast.models.fuzzynet.network import SHIFT_GAIN, FuzzyNetwork, NetworkInputs
from spancast.models.training import train


def train_network(
    network: FuzzyNetwork,
    cases: NetworkInputs,
    targets: FloatArray,
    batches: IntArray,
    rates: FloatArray,
    *,
    outlier: float = 1.0,
    decay: float = 0.0,
    averaging: float = 0.02,
) -> None:
    """Take one step at each rate, on the rows that the same row of `batches` names.

    The loss is Huber's: squared up to an error of `outlier`, and absolute beyond.
    """
    targets = targets.astype(np.float32)

    def gradient(step: int, weights: list[FloatArray], slopes: list[FloatArray]) -> None:
        rows = batches[step]
        batch = NetworkInputs(*(part.take(rows, axis=0) for part in cases))
        fill_gradient(network, batch, targets[rows], outlier, weights, slopes)

    train(network.weights, gradient, rates, [decay] * len(network.weights.shapes), averaging)


def fill_gradient(
    network: FuzzyNetwork,
    cases: NetworkInputs,
    targets: FloatArray,
    outlier: float,
    weights: list[FloatArray],
    slopes: list[FloatArray],
) -> None:
    """Backpropagate the mean Huber loss of one batch through the fuzzy network.

    The loss turns linear at an error of `outlier`, and is divided by it. `slopes` receives one
    gradient for each of `weights`: projection, offset, mixing, gating, steepness and shift.
    """
    seen = network.run(cases, weights)
    error = (((seen.output - targets) / outlier).clip(-1, 1) / len(targets))[:, None]
    gated, on_rules = error * seen.gains, error * seen.factors[:, :-1]
    by_factor = np.concatenate([gated * seen.mixed[:, :-1], error], axis=1)
    by_mixed = np.concatenate([gated * seen.factors[:, :-1], error], axis=1)
    by_strength = by_mixed @ weights[2].T
    if network.normalised:
        by_strength -= np.einsum("ij,ij->i", by_strength, seen.strengths)[:, None]
    by_edge = ((by_strength * seen.strengths) @ network.links.T) * (1 - seen.degrees)
    ones = np.ones(len(targets), error.dtype)
    np.matmul(cases.inputs.T, by_factor, out=slopes[0])
    np.matmul(ones, by_factor, out=slopes[1])
    np.matmul(seen.strengths.T, by_mixed, out=slopes[2])
    np.matmul(cases.context.T, on_rules * seen.mixed[:, :-1], out=slopes[3])
    np.matmul(ones, by_edge * seen.reach, out=slopes[4])
    np.matmul(SHIFT_GAIN * ones, by_edge, out=slopes[5])
