"""The one optimiser and the one training loop, for every network trained by gradient."""

from collections.abc import Callable, Sequence

import numpy as np

from spancast.arrays import FloatArray
from spancast.compiled import fast_kernel
from spancast.models.weights import Weights

_MOMENTUM, _MEMORY = 0.9, 0.99
"""Adam's decay rates for its first and second moments."""
_WARM_UP_STEPS = 30
"""The learning rate rises over so many steps, while Adam's moments are still rough."""

Gradient = Callable[[int, list[FloatArray], list[FloatArray]], None]
"""Given the step's number and the current weights, fill in the gradient of each."""


@fast_kernel
def _adam(
    state: FloatArray,
    average: FloatArray,
    gradient: FloatArray,
    decay: FloatArray,
    factors: FloatArray,
) -> None:
    """Take one step of Adam with decoupled weight decay (Loshchilov and Hutter 2019), in place.

    It also moves the running average of the weights. `factors` holds the learning rate, the two
    moments' bias corrections and the rate of that average.
    """
    rate, first_bias, second_bias, averaging = factors[0], factors[1], factors[2], factors[3]
    current, first, second = state[0], state[1], state[2]
    tiny = np.float32(1e-18)  # keeps both moments out of the slow subnormal range
    for i in range(len(gradient)):
        slope = gradient[i]
        first[i] += np.float32(1 - _MOMENTUM) * (slope + tiny - first[i])
        second[i] += np.float32(1 - _MEMORY) * (slope * slope + tiny - second[i])
        move = first_bias * first[i] / (np.sqrt(second_bias * second[i]) + np.float32(1e-7))
        current[i] -= rate * (move + decay[i] * current[i])
        average[i] += averaging * (current[i] - average[i])


def falling_rates(steps: int, first: float, last: float) -> FloatArray:
    """Learning rates for training from scratch: a short rise, then a straight fall."""
    rise = np.minimum(1, np.arange(1, steps + 1) / _WARM_UP_STEPS)
    return rise * np.linspace(first, last, steps)


def train(
    weights: Weights,
    gradient: Gradient,
    rates: FloatArray,
    decay: Sequence[float],
    averaging: float,
) -> None:
    """Train the weights in place, with one step at each learning rate.

    `decay` has a weight decay for each array of weights. `averaging` is the share by which the
    running average moves towards the current weights at each step.
    """
    current = weights.current()
    flat_slopes = np.zeros(weights.state.shape[1], np.float32)
    slopes = weights.split(flat_slopes)
    flat_decay = np.repeat(np.array(decay, np.float32), [array.size for array in current])
    for step, rate in enumerate(rates):
        gradient(step, current, slopes)
        weights.steps += 1
        biases = 1 / (1 - _MOMENTUM**weights.steps), 1 / (1 - _MEMORY**weights.steps)
        factors = np.array([rate, *biases, max(averaging, 1 / weights.steps)], np.float32)
        _adam(weights.state, weights.average, flat_slopes, flat_decay, factors)
