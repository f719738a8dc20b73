"""Training as published: five runs of NSGA-II, merged into one front."""

from concurrent.futures import ThreadPoolExecutor
from os import cpu_count

import numpy as np

from spancast.arrays import FloatArray
from spancast.evolution import Population, minimise
from spancast.models.intervalnet.measures import Search
from spancast.models.intervalnet.paper import PaperNet, scaled
from spancast.models.intervalnet.paper_objectives import GENE_BOUNDS, PaperObjectives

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
    """The narrowest network that reaches `coverage`, or else the one that covers most.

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
