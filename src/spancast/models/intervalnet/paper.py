"""The network as published: 1 input, 10 tanh units, 1 logistic output, and real weights."""

from dataclasses import dataclass

import numpy as np

from spancast.arrays import FloatArray

UNITS = 10
SCALED_LEAST, SCALED_MOST = 0.1, 0.9


@dataclass
class PaperNet:
    """A trained network of Ak et al. (2013).

    `least` and `most` are the extremes of the training data, which are scaled to 0.1 and 0.9.
    """

    genes: FloatArray
    """The hidden weights, the hidden biases, the output weights and the output bias."""
    least: float
    most: float

    def band(self, low: FloatArray, high: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The next period's interval, from this period's, in the readings' unit."""
        ends = scaled_band(self.genes, *scaled(np.array([low, high]), self.least, self.most))
        gain = (self.most - self.least) / (SCALED_MOST - SCALED_LEAST)
        lower, upper = (np.array(ends) - SCALED_LEAST) * gain + self.least
        return lower, upper


def scaled(values: FloatArray, least: float, most: float) -> FloatArray:
    """Map readings from their training range to the paper's range of 0.1 to 0.9."""
    return SCALED_LEAST + (SCALED_MOST - SCALED_LEAST) * (values - least) / (most - least)


def scaled_band(
    genes: FloatArray, low: FloatArray, high: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The network's output interval for scaled input intervals, by interval arithmetic.

    A negative weight swaps an interval's ends, and an activation maps each end.
    """
    weights, biases, output_weights = genes[:-1].reshape(3, UNITS)
    terms = output_weights * np.tanh(np.multiply.outer([low, high], weights) + biases)
    sums = np.array([terms.min(axis=0), terms.max(axis=0)]).sum(axis=-1) + genes[-1]
    lower, upper = 1 / (1 + np.exp(-sums))
    return lower, upper
