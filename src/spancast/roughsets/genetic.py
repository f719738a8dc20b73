"""The genetic search over sets of attributes, which both exact and approximate reducts use.

It follows Wang (2016), section 3.3. Each of `GENERATIONS` breeds `POPULATION` children by uniform
crossover and mutation, and keeps the `ELITE` best parents beside them.
"""

from collections.abc import Callable

import numpy as np

from spancast.arrays import BoolArray, FloatArray
from spancast.evolution import tournament_winners

POPULATION = 24
ELITE = 6
GENERATIONS = 20
DROP_RATE = 0.15  # the paper's pm1


def evolve(
    fitness: Callable[[BoolArray], FloatArray],
    first: BoolArray,
    core: BoolArray,
    rng: np.random.Generator,
) -> BoolArray:
    """The last generation, fittest first. An individual is a row of flags, one an attribute.

    `fitness` scores a batch and never sees an individual twice. The core is in every individual,
    the best are kept, and mutation drops an attribute (pm1) more often than it adds one (pm2).
    """
    add_rate = min(1 / len(core), DROP_RATE / 2)
    known: dict[bytes, float] = {}

    def ranked(population: BoolArray) -> BoolArray:
        distinct = {individual.tobytes(): individual for individual in population | core}
        if new := [key for key in distinct if key not in known]:
            scores = fitness(np.array([distinct[key] for key in new]))
            known.update(zip(new, scores.tolist(), strict=True))
        best = sorted(distinct, key=known.__getitem__, reverse=True)[:POPULATION]
        return np.array([distinct[key] for key in best])

    population = ranked(first)
    shape = (POPULATION, len(core))
    for _ in range(GENERATIONS):
        mothers, fathers = population[tournament_winners(len(population), (2, POPULATION), rng)]
        children = np.where(rng.random(shape) < 0.5, mothers, fathers)
        children ^= rng.random(shape) < np.where(children, DROP_RATE, add_rate)
        population = ranked(np.concatenate([population[:ELITE], children]))
    return population
