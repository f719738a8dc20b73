"""Train quantile networks on the pinball loss."""

from dataclasses import dataclass

import numpy as np

from spancast.arrays import FloatArray
from spancast.calibration.knots import LEVELS
from spancast.compiled import fast_kernel
from spancast.models import training
from spancast.models.quantilenet import QuantileNet

BATCH = 256
"""The rows that each member of the ensemble sees at each step."""
_AVERAGING = 0.01
"""The forecasting weights are an average over about the last hundred steps."""
_SOFTNESS = 0.1
"""The loss is that of a target spread evenly over this width, which smooths its kink."""


@dataclass(frozen=True)
class QuantileExamples:
    """A pool of standardised rows, in float32."""

    inputs: FloatArray  # (rows, inputs)
    targets: FloatArray  # (rows, targets), finite
    weights: FloatArray  # (rows, targets), zero for a target that is unknown
    noise: FloatArray  # (inputs,): the spread of the noise that training adds to each input


def train(
    net: QuantileNet,
    examples: QuantileExamples,
    rng: np.random.Generator,
    rates: FloatArray,
    decay: float,
) -> None:
    """Train the networks in place, with one step at each learning rate and this weight decay.

    Each member draws its own rows from the pool, and noise is added to their inputs.
    """
    backward = Backward(net)
    size = backward.members * BATCH
    noise = rng.standard_normal((2 * size + len(rates), len(examples.noise)), np.float32)
    noise *= examples.noise

    def gradient(_: int, weights: list[FloatArray], slopes: list[FloatArray]) -> None:
        rows, start = rng.integers(len(examples.inputs), size=size), rng.integers(len(noise) - size)
        inputs = examples.inputs.take(rows, axis=0)
        inputs += noise[start : start + size]
        backward(
            inputs, examples.targets.take(rows, 0), examples.weights.take(rows, 0), weights, slopes
        )

    training.train(net.weights, gradient, rates, [decay, 0] * 3 + [decay], _AVERAGING)


class Backward:
    """Backpropagation: the gradient of each member's pinball loss on its batch.

    Arrays have the shape (members, units, batch). They are made once, and reused at every step.
    """

    def __init__(self, net: QuantileNet) -> None:
        shapes = net.weights.shapes
        self.members = shapes[0][0]
        self.units = [
            np.empty((self.members, shape[2], BATCH), np.float32) for shape in shapes[::2]
        ]
        self.gate_slopes = [np.empty_like(units) for units in self.units[:2]]

    def __call__(
        self,
        inputs: FloatArray,
        targets: FloatArray,
        target_weights: FloatArray,
        weights: list[FloatArray],
        slopes: list[FloatArray],
    ) -> None:
        """Run one batch forwards and backwards, and write the gradient of each array into
        `slopes`."""

        def by_member(rows: FloatArray) -> FloatArray:
            return rows.reshape(self.members, BATCH, -1).mT

        *units, bypassed = self.units
        below = [by_member(inputs), *units]
        for layer in range(3):
            np.matmul(weights[2 * layer].mT, below[layer], out=units[layer])
            if layer < 2:
                _gate(units[layer], weights[2 * layer + 1], self.gate_slopes[layer])
        np.matmul(weights[6].mT, below[0], out=bypassed)

        # From here on, each layer's values give way to the loss's slopes with respect to them.
        wanted = by_member(targets).copy(), by_member(target_weights).copy()
        _pinball_slopes(units[2], bypassed, weights[5], slopes[5], *wanted, LEVELS)
        np.matmul(below[0], bypassed.mT, out=slopes[6])
        for layer in (2, 1, 0):
            np.matmul(below[layer], units[layer].mT, out=slopes[2 * layer])
            if layer:
                np.matmul(weights[2 * layer], units[layer], out=below[layer])
                _back_through(below[layer], self.gate_slopes[layer - 1], slopes[2 * layer - 1])


@fast_kernel
def _gate(units: FloatArray, bias: FloatArray, slopes: FloatArray) -> None:
    """Add the bias and apply the activation, a smooth rectifier, in place. Its slope is kept
    too."""
    half, one = np.float32(0.5), np.float32(1)
    for member in range(units.shape[0]):
        for unit in range(units.shape[1]):
            shift = bias[member, 0, unit]
            for i in range(units.shape[2]):
                value = units[member, unit, i] + shift
                inverse = one / np.sqrt(value * value + one)
                opening = half + half * value * inverse
                units[member, unit, i] = value * opening
                slopes[member, unit, i] = opening + half * value * inverse * inverse * inverse


@fast_kernel
def _back_through(slopes: FloatArray, gate_slopes: FloatArray, bias_slopes: FloatArray) -> None:
    """Take the loss's slopes back through the activation in place, and sum them for the biases."""
    for member in range(slopes.shape[0]):
        for unit in range(slopes.shape[1]):
            total = np.float32(0)
            for i in range(slopes.shape[2]):
                slope = slopes[member, unit, i] * gate_slopes[member, unit, i]
                slopes[member, unit, i] = slope
                total += slope
            bias_slopes[member, 0, unit] = total


@fast_kernel
def _pinball_slopes(
    outputs: FloatArray,
    bypassed: FloatArray,
    bias: FloatArray,
    bias_slopes: FloatArray,
    targets: FloatArray,
    weights: FloatArray,
    levels: FloatArray,
) -> None:
    """Replace the outputs by the slopes of the smoothed pinball loss with respect to them.

    The slope at a quantile is the share of the target that lies below it, less its level.
    """
    f32, batch = np.float32, outputs.shape[2]
    half, sharpness, each = f32(0.5), f32(1 / _SOFTNESS), f32(1 / batch)
    for member in range(outputs.shape[0]):
        for target in range(targets.shape[1]):
            wanted, weight, moved = (
                targets[member, target],
                weights[member, target],
                bypassed[member, target],
            )
            for i in range(batch):
                wanted[i] -= moved[i]
                moved[i] = 0
            for level in range(len(levels)):
                unit = target * len(levels) + level
                shift, asked, total = bias[member, 0, unit], f32(0.5 - levels[level]), f32(0)
                output = outputs[member, unit]
                for i in range(batch):
                    below = min(max((output[i] + shift - wanted[i]) * sharpness, -half), half)
                    slope = each * weight[i] * (below + asked)
                    output[i] = slope
                    moved[i] += slope
                    total += slope
                bias_slopes[member, 0, unit] = total
