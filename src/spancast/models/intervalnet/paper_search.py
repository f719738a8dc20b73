"""Train the paper's network as published: five runs of NSGA-II, merged into one Pareto front.

The two objectives are computed for a whole population in one fused float32 kernel. With one input,
each hidden unit's term either rises or falls with it. Before the logistic, the band's centre is the
mean of (rising + falling) at the input's two ends, and its radius is half the change of (rising -
falling) between them. Both sums are smooth over the scaled range, so a polynomial through eight
Chebyshev nodes stands in for each, and the powers of the inputs are worked out once. An hour then
costs two activations, not twenty-two.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count

import numpy as np

from spancast.arrays import FloatArray
from spancast.compiled import fast_kernel, kernel
from spancast.evolution import Population, minimise
from spancast.models.intervalnet.measures import Search
from spancast.models.intervalnet.paper import SCALED_LEAST, SCALED_MOST, UNITS, PaperNet, scaled

GENE_BOUNDS = np.append(np.repeat([2.0, 1.0, 4.0], UNITS), 4.0)
"""The largest size of each gene. Larger hidden weights would need more nodes."""

_TERMS = 8
"""The number of Chebyshev nodes, and so of each polynomial's coefficients."""
_MIDDLE, _HALF_SPAN = (SCALED_MOST + SCALED_LEAST) / 2, (SCALED_MOST - SCALED_LEAST) / 2
_ROOTS = np.cos(np.pi * (np.arange(_TERMS) + 0.5) / _TERMS)
_NODES = (_MIDDLE + _HALF_SPAN * _ROOTS).astype(np.float32)
_TO_COEFFICIENTS = np.linalg.inv(np.vander(_ROOTS, increasing=True)).astype(np.float32)
_LOW, _HIGH, _INVERSE = range(2 * _TERMS - 2, 2 * _TERMS + 1)
"""The rows of the table of hours that follow the powers of the inputs: the target's two ends, and
one over its length."""
_LANES, _HOURS_IN_CACHE = 32, 448
"""Sizes are padded to this many floats, for the processor's vectors, and so many hours fit its
cache."""


class PaperObjectives:
    """1 - PICP and NMPIW of each row of genes. `inputs` and `targets` are scaled (2, hours)."""

    def __init__(self, inputs: FloatArray, targets: FloatArray) -> None:
        """Lay the hours out for the kernel, in blocks that fit the processor's cache.

        Each hour has the powers of its input interval, its target's two ends and their inverse
        distance.
        """
        self.hours = inputs.shape[1]
        self.target_range = float(np.ptp(targets)) or 2 * _HALF_SPAN
        blocks = math.ceil(self.hours / _HOURS_IN_CACHE)
        length = _LANES * math.ceil(self.hours / blocks / _LANES)
        low, high = (np.vander((end - _MIDDLE) / _HALF_SPAN, _TERMS, True).T[1:] for end in inputs)
        # Padding fills the last block: a point input has no width, and no band reaches 2.
        table = np.zeros((_INVERSE + 1, blocks * length), np.float32)
        table[_LOW:_INVERSE] = 2
        # logistic(z) = (1 + tanh(z / 2)) / 2, so the kernel works from -1 to 1.
        table[:_INVERSE, : self.hours] = [*(high + low) / 2, *(high - low) / 2, *(2 * targets - 1)]
        # A point gives a point, which could meet a flat target only by an accident of rounding.
        table[_LOW:_INVERSE, np.flatnonzero(inputs[0] == inputs[1])] = 2
        lengths = table[_HIGH] - table[_LOW]
        np.divide(1, lengths, out=table[_INVERSE], where=lengths > 0)
        self.table = _aligned(table.reshape(-1, blocks, length).swapaxes(0, 1))

    def __call__(self, genes: FloatArray) -> FloatArray:
        return _objectives(genes, self.table, self.hours, self.target_range)


def _aligned(table: FloatArray) -> FloatArray:
    """A copy that starts on a cache line, so that no vector load straddles two."""
    store = np.empty(table.size + 16, np.float32)
    copy = store[-store.ctypes.data % 64 // 4 :][: table.size].reshape(table.shape)
    copy[:] = table
    return copy


@kernel
def _divide(above: np.float32, below: np.float32) -> np.float32:
    """An exact division. Under `fastmath` it would become a reciprocal, which is slower here."""
    return above / below


@fast_kernel
def _tanh(x: np.float32) -> np.float32:
    """A minimax rational approximation: within 1e-5 up to 1.6, which spans the targets, else 1e-4.

    It vectorises and the library's tanh does not: with that, training is 15 times slower.
    """
    f32 = np.float32
    x = min(max(x, f32(-4.8)), f32(4.8))
    s = x * x
    above = f32(74.7621798) + s * (f32(7.79461966) + s * f32(0.0542255089))
    return _divide(x * above, f32(74.7648771) + s * (f32(32.7053415) + s))


@fast_kernel
def _polynomials(genes: FloatArray) -> FloatArray:
    """Approximate each network, given as a row of `genes`, by two polynomials in its one input.

    One is half the sum of its hidden units' terms, and gives the band's centre. The other has the
    falling terms negated, and gives the radius. Both interpolate at Chebyshev nodes. The
    coefficients have the shape (2, powers, networks and padding).
    """
    count = len(genes) + -len(genes) % _LANES
    columns = np.zeros((genes.shape[1], count), np.float32)
    for network in range(len(genes)):
        for gene in range(genes.shape[1]):
            columns[gene, network] = genes[network, gene]
    values = np.zeros((2, _TERMS, count), np.float32)
    for unit in range(UNITS):
        for node in range(_TERMS):
            for network in range(count):
                weight, output = columns[unit, network], columns[2 * UNITS + unit, network]
                hidden = _tanh(weight * _NODES[node] + columns[UNITS + unit, network])
                values[0, node, network] += output * hidden
                values[1, node, network] += np.copysign(output, weight) * hidden
    coefficients = np.zeros((2, _TERMS, count), np.float32)
    for side in range(2):
        for power in range(_TERMS):
            for network in range(count):
                total = columns[3 * UNITS, network] if power == 0 else np.float32(0)
                for node in range(_TERMS):
                    total += _TO_COEFFICIENTS[power, node] * values[side, node, network]
                coefficients[side, power, network] = total * np.float32(0.5)
    return coefficients


@fast_kernel
def _objectives(
    genes: FloatArray, table: FloatArray, hours: int, target_range: float
) -> FloatArray:
    """For each network, the share of the targets that its bands miss, and their normalised mean
    width."""
    coefficients = _polynomials(genes)
    objectives = np.empty((len(genes), 2))
    for network in range(len(genes)):
        objectives[network, 0], objectives[network, 1] = 1, 0
    zero = np.float32(0)
    for block in range(len(table)):
        for network in range(len(genes)):
            covered = width = zero
            for i in range(table.shape[2]):
                centre, radius = coefficients[0, 0, network], zero
                for power in range(1, _TERMS):
                    centre += coefficients[0, power, network] * table[block, power - 1, i]
                    radius += coefficients[1, power, network] * table[block, _TERMS + power - 2, i]
                lower, upper = _tanh(centre - radius), _tanh(centre + radius)
                overlap = min(upper, table[block, _HIGH, i]) - max(lower, table[block, _LOW, i])
                inverse = table[block, _INVERSE, i]
                share = overlap * inverse if inverse > zero else np.float32(1)
                covered += share if overlap >= zero else zero
                width += upper - lower
            objectives[network, 0] -= covered / hours
            objectives[network, 1] += width / (2 * hours * target_range)
    return objectives


POPULATION, GENERATIONS, RUNS = 50, 500, 5
"""The paper's settings of NSGA-II."""


def one_run(objectives: PaperObjectives, rng: np.random.Generator) -> Population:
    """One run of NSGA-II from a random population of networks."""
    return minimise(
        objectives, -GENE_BOUNDS, GENE_BOUNDS, start=POPULATION, generations=GENERATIONS, seed=rng
    )


def train(
    inputs: FloatArray,
    targets: FloatArray,
    coverage: float,
    rng: np.random.Generator,
    threads: int | None = None,
) -> tuple[PaperNet, Search]:
    """Train the paper's interval network by several runs of NSGA-II, and pick one from their front.

    It is the narrowest that reaches `coverage`, or else the one that covers most, with a warning.
    `inputs` and `targets` hold lows and highs, (2, periods), with no gap and not all alike.
    """
    least, most = float(np.min([inputs, targets])), float(np.max([inputs, targets]))
    objectives = PaperObjectives(scaled(inputs, least, most), scaled(targets, least, most))
    with ThreadPoolExecutor(threads or min(RUNS, cpu_count() or 1)) as pool:
        runs = list(pool.map(one_run, [objectives] * RUNS, rng.spawn(RUNS)))
    front = Population.merged(runs).front()
    points = np.column_stack([1 - front.objectives[:, 0], front.objectives[:, 1]])
    enough = int(np.count_nonzero(points[:, 0] >= coverage))
    chosen = max(enough - 1, 0)
    search = Search(front.evaluations, points[::-1].tolist(), points[chosen].tolist())
    if not enough:
        search.warning = (
            f"No network of the paper's reaches coverage {coverage:g} on the training data. "
            f"The one that covers most ({points[0, 0]:.3f}) is used; "
            "the default method has no such limit."
        )
    return PaperNet(front.genes[chosen], least, most), search
