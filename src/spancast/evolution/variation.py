"""NSGA-II's choice of parents by tournament, and its crossover and mutation."""

import numpy as np

from spancast.arrays import FloatArray, IntArray
from spancast.compiled import kernel

_PAIRS_CROSSED = 0.9
"""The share of pairs of parents that are crossed, as in Deb et al. (2002)."""


def tournament_winners(
    size: int, shape: int | tuple[int, ...], rng: np.random.Generator
) -> IntArray:
    """Winners of binary tournaments in a population that is sorted best first."""
    winners: IntArray = np.minimum(rng.integers(size, size=shape), rng.integers(size, size=shape))
    return winners


def breed(
    genes: FloatArray,
    order: IntArray,
    parents: IntArray,
    bounds: FloatArray,
    rng: np.random.Generator,
) -> FloatArray:
    """Replace the worse half of `genes` with children of the better, and return a copy of them.

    `order` lists the rows best first, and each row of `parents` holds two places in it. Simulated
    binary crossover (Deb and Agrawal 1995) takes each gene with chance 1/2, and polynomial mutation
    one gene of a child on average. Both have distribution index 3, whose long steps keep a small
    population from stalling.
    """
    draws = rng.random(len(parents) * (3 * genes.shape[1] + 1), np.float32)
    return _breed(genes, order, parents, bounds, draws)


@kernel
def _breed(
    genes: FloatArray, order: IntArray, parents: IntArray, bounds: FloatArray, draws: FloatArray
) -> FloatArray:
    """Make children by simulated binary crossover and polynomial mutation, within the `bounds`.

    They overwrite the worse half of `genes`, by `order`, and are also returned. The uniform `draws`
    are one for each gene of a pair of `parents`, then for each pair, then for each gene of a child.
    """
    size, length = len(genes) // 2, genes.shape[1]
    moves = _crossover_moves(draws[: len(parents) * length])
    children = np.empty((size, length))
    for child in range(size):
        pair, sibling = child // 2, child % 2
        own, other = order[parents[pair, sibling]], order[parents[pair, 1 - sibling]]
        crossed = 1.0 if draws[len(moves) + pair] < _PAIRS_CROSSED else 0.0
        first = np.uint64(pair * length)
        for gene in range(length):
            gap = genes[own, gene] - genes[other, gene]
            move = crossed * moves[first + np.uint64(gene)]  # unsigned, so that it vectorises
            children[child, gene] = genes[own, gene] + move * gap
    _mutate(children, bounds, draws[len(moves) + len(parents) :])
    for child in range(size):
        row = order[size + child]
        for gene in range(length):
            value = min(max(children[child, gene], bounds[0, gene]), bounds[1, gene])
            genes[row, gene] = children[child, gene] = value
    return children


@kernel
def _root(value: np.float32) -> np.float32:
    """The power 1 / (distribution index + 1). Square roots vectorise, and `pow` does not."""
    root: np.float32 = np.sqrt(np.sqrt(value))
    return root


@kernel
def _crossover_moves(draws: FloatArray) -> FloatArray:
    """The moves of simulated binary crossover, as shares of the gap between the parents' genes.

    Half of the uniform draws give no move.
    """
    moves = np.empty(len(draws), np.float32)
    one, two, tiny = np.float32(1), np.float32(2), np.float32(2**-22)
    for i in range(len(draws)):
        side = np.float32(4) * draws[i] - one
        rest = two * abs(side)
        spread = np.copysign(_root(rest if rest < one else one / max(two - rest, tiny)), side)
        moves[i] = (spread - one) / two if side < one else np.float32(0)
    return moves


@kernel
def _mutate(children: FloatArray, bounds: FloatArray, draws: FloatArray) -> None:
    """Polynomial mutation, in place, with one uniform draw for each gene.

    A draw below the mutation rate, divided by that rate, is uniform again, and so also sets the
    step.
    """
    length = children.shape[1]
    rate = np.float32(min(1 / length, 0.5))
    for place in range(children.size):
        if draws[place] < rate:
            gene, side = place % length, np.float32(2) * draws[place] / rate - np.float32(1)
            move = np.copysign(1 - _root(np.float32(1) - abs(side)), side)
            children[place // length, gene] += move * (bounds[1, gene] - bounds[0, gene])
