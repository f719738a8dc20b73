"""Training the repaired interval network on the Winkler score.

The paper's coverage is the chance that an even draw from the observed interval falls in the band.
The Winkler score of that draw is proper and has a gradient; coverage and width have neither.
"""

import numpy as np

from spancast.arrays import FloatArray, IntArray
from spancast.compiled import fast_kernel, kernel
from spancast.models import training
from spancast.models.intervalnet.measures import Examples
from spancast.models.intervalnet.network import KNEE, IntervalNet

BATCH = 256
"""The rows that each step trains on."""
NARROWEST_TARGET = 0.1
"""A narrower target is widened to this, which smooths the loss where readings are flat."""
_FIRST_OUTPUT_WEIGHT = 20.0
"""The shortest lead counts this much more than each later one, since its band is used most."""
_AVERAGING = 0.01
"""The forecasting weights are an average over about the last hundred steps."""


def train(
    net: IntervalNet,
    examples: Examples,
    rng: np.random.Generator,
    rates: FloatArray,
    coverage: float,
    decay: float,
) -> None:
    """Train the network in place for this coverage, with one step at each learning rate."""
    batches = rng.integers(len(examples.centres), size=(len(rates), BATCH))
    noise = rng.standard_normal((2 * BATCH + len(rates), len(examples.noise)), np.float32)
    noise *= examples.noise
    starts = rng.integers(len(noise) - BATCH, size=len(rates))
    backward = Backward(net, examples, coverage)

    def gradient(step: int, weights: list[FloatArray], slopes: list[FloatArray]) -> None:
        backward(batches[step], noise[starts[step] : starts[step] + BATCH], weights, slopes)

    training.train(net.weights, gradient, rates, [decay, 0] * 3 + [decay], _AVERAGING)


class Backward:
    """Backpropagation through interval arithmetic: the gradient of each member's Winkler score.

    Arrays have the shape (centre and radius, members, units, batch). They are made once, and reused
    at every step.
    """

    def __init__(self, net: IntervalNet, examples: Examples, coverage: float) -> None:
        """Keep the examples in single precision, and allocate the arrays that every step reuses."""
        self.centres, self.radii, *self.targets = (
            np.ascontiguousarray(part, np.float32)
            for part in (
                examples.centres,
                examples.radii,
                examples.low,
                examples.high,
                examples.weights,
            )
        )
        self.tail = (1 - coverage) / 2
        shapes = [(*shape, BATCH) for shape in net.weights.shapes[1::2]]
        self.units = [np.empty(shape, np.float32) for shape in shapes]
        self.end_slopes = [np.empty(shape, np.float32) for shape in shapes[:2]]
        self.bypassed = np.empty(shapes[2], np.float32)

    def __call__(
        self, rows: IntArray, noise: FloatArray, weights: list[FloatArray], slopes: list[FloatArray]
    ) -> None:
        """Run these rows of the pool forwards and backwards, and write each gradient into
        `slopes`."""
        centres, radii = self.centres.take(rows, axis=0), self.radii.take(rows, axis=0)
        centres += noise
        units = self.units
        matrices = {layer: _with_sizes(weights[2 * layer]) for layer in (1, 2)}
        _from_inputs(weights[0], centres, radii, units[0])
        for layer in (0, 1):
            _activate(units[layer], weights[2 * layer + 1], self.end_slopes[layer])
            np.matmul(matrices[layer + 1], units[layer], out=units[layer + 1])
        _from_inputs(weights[6], centres, radii, self.bypassed)
        units[2] += self.bypassed

        # From here on, each layer's values give way to the loss's slopes with respect to them.
        low, high, row_weights = self.targets
        targets = _targets(rows, low, high, row_weights)
        _winkler_slopes(units[2], weights[5], slopes[5], targets, self.tail)
        _to_inputs(weights[6], centres, radii, units[2], slopes[6])
        for layer in (2, 1):
            below = units[layer - 1]
            by_centre, by_radius = units[layer] @ below.swapaxes(2, 3)
            np.add(by_centre, by_radius * np.sign(weights[2 * layer]), out=slopes[2 * layer])
            np.matmul(matrices[layer].swapaxes(2, 3), units[layer], out=below)
            bias = 2 * layer - 1
            _back_through(below, weights[bias], self.end_slopes[layer - 1], slopes[bias])
        _to_inputs(weights[0], centres, radii, units[0], slopes[0])


def _with_sizes(matrix: FloatArray) -> FloatArray:
    """A matrix for intervals' centres, stacked on its absolute values, which are for their
    radii."""
    return np.array([matrix, np.abs(matrix)])


def _stacked(members: FloatArray) -> FloatArray:
    """The members' matrices as one. They read the same inputs, so one product serves them all."""
    return members.reshape(members.shape[0] * members.shape[1], members.shape[2])


def _from_inputs(
    matrix: FloatArray, centres: FloatArray, radii: FloatArray, out: FloatArray
) -> None:
    """Multiply interval inputs by a layer's matrix, and write the centres and radii into `out`."""
    matrix = _stacked(matrix)
    np.matmul(matrix, centres.T, out=_stacked(out[0]))
    np.matmul(np.abs(matrix[:, : radii.shape[1]]), radii.T, out=_stacked(out[1]))


def _to_inputs(
    matrix: FloatArray, centres: FloatArray, radii: FloatArray, above: FloatArray, out: FloatArray
) -> None:
    """Write the gradient of a matrix that reads the inputs into `out`, from the slopes `above`
    it."""
    out, wide = _stacked(out), radii.shape[1]
    np.matmul(_stacked(above[0]), centres, out=out)
    out[:, :wide] += _stacked(above[1]) @ radii * np.sign(_stacked(matrix)[:, :wide])


@fast_kernel
def _activate(units: FloatArray, bias: FloatArray, end_slopes: FloatArray) -> None:
    """Add the bias and apply the activation to both ends of each interval, in place. Half of its
    slope at each end is kept for the way back."""
    knee, quarter = np.float32(KNEE), np.float32(0.25)
    for member in range(units.shape[1]):
        for unit in range(units.shape[2]):
            shift, widening = bias[0, member, unit], abs(bias[1, member, unit])
            for i in range(units.shape[3]):
                centre = units[0, member, unit, i] + shift
                radius = units[1, member, unit, i] + widening
                low, high = centre - radius, centre + radius
                low_root, high_root = np.sqrt(low * low + knee), np.sqrt(high * high + knee)
                low, high = quarter * (low + low_root), quarter * (high + high_root)
                units[0, member, unit, i], units[1, member, unit, i] = high + low, high - low
                end_slopes[0, member, unit, i] = low / low_root
                end_slopes[1, member, unit, i] = high / high_root


@fast_kernel
def _back_through(
    slopes: FloatArray, bias: FloatArray, end_slopes: FloatArray, bias_slopes: FloatArray
) -> None:
    """Take the loss's slopes back through the activation in place, and sum them for the biases."""
    for member in range(slopes.shape[1]):
        for unit in range(slopes.shape[2]):
            centres = radii = np.float32(0)
            for i in range(slopes.shape[3]):
                centre, radius = slopes[0, member, unit, i], slopes[1, member, unit, i]
                low = (centre - radius) * end_slopes[0, member, unit, i]
                high = (centre + radius) * end_slopes[1, member, unit, i]
                slopes[0, member, unit, i], slopes[1, member, unit, i] = high + low, high - low
                centres += high + low
                radii += high - low
            bias_slopes[0, member, unit] = centres
            bias_slopes[1, member, unit] = radii if bias[1, member, unit] >= 0 else -radii


@kernel
def _targets(rows: IntArray, low: FloatArray, high: FloatArray, weights: FloatArray) -> FloatArray:
    """A batch's observed intervals, as (3, outputs, rows): midpoints, inverse widths and weights.

    An unknown interval has no weight, and the shortest lead has extra.
    """
    targets = np.empty((3, low.shape[1], len(rows)), np.float32)
    for i in range(len(rows)):
        for output in range(low.shape[1]):
            bottom, top = low[rows[i], output], high[rows[i], output]
            weight = weights[rows[i]] * (_FIRST_OUTPUT_WEIGHT if output == 0 else 1) / len(rows)
            if np.isnan(top - bottom):
                bottom = top = weight = np.float32(0)
            targets[0, output, i] = (bottom + top) / 2
            targets[1, output, i] = 1 / max(top - bottom, NARROWEST_TARGET)
            targets[2, output, i] = weight
    return targets


@fast_kernel
def _winkler_slopes(
    outputs: FloatArray, bias: FloatArray, bias_slopes: FloatArray, targets: FloatArray, tail: float
) -> None:
    """Replace the output bands' centres and radii by the gradient of the Winkler score, in place.

    The outcome is taken as uniform over its observed interval, from `_targets`. Each end's gradient
    is the share of that interval below it, less its level: `tail` or 1 - `tail`. The sums over the
    batch go into `bias_slopes`.
    """
    half, asked = np.float32(0.5), np.float32(0.5 - tail)
    for member in range(outputs.shape[1]):
        for output in range(outputs.shape[2]):
            shift, widening = bias[0, member, output], abs(bias[1, member, output])
            centres = radii = np.float32(0)
            for i in range(outputs.shape[3]):
                error = outputs[0, member, output, i] + shift - targets[0, output, i]
                radius = outputs[1, member, output, i] + widening
                inverse, weight = targets[1, output, i], targets[2, output, i]
                low = weight * (min(max((error - radius) * inverse, -half), half) + asked)
                high = weight * (min(max((error + radius) * inverse, -half), half) - asked)
                outputs[0, member, output, i] = high + low
                outputs[1, member, output, i] = high - low
                centres += high + low
                radii += high - low
            bias_slopes[0, member, output] = centres
            bias_slopes[1, member, output] = radii if bias[1, member, output] >= 0 else -radii
