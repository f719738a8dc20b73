"""The wind paper's training, beside pymoo and pygmo driving the same network in NumPy.

One thread, one run of 500 generations. Each figure is the median (time) or the mean (hypervolume)
over the same seeds. pygmo needs a multiple of four, so it has 48 networks to the others' 50.
"""

import time
from collections.abc import Iterator
from pathlib import Path

import moocore
import numpy as np
import pandas as pd
import pygmo
import pymoo.optimize
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem

from benchmarks._measure import Row
from spancast.models.intervalnet.paper import UNITS, scaled
from spancast.models.intervalnet.paper_search import (
    GENE_BOUNDS,
    GENERATIONS,
    POPULATION,
    PaperObjectives,
    one_run,
)

GENES = len(GENE_BOUNDS)
SEEDS = range(5)
CELLS_IN_CACHE = 200_000
SERIES = {400: "paper_window.csv", 8760: "la_haute_borne.csv.gz"}


class BatchedNumpy:
    """The peers' objectives: float32 matrix products and in-place tanh, in cache-sized blocks."""

    def __init__(self, inputs, targets):
        self.inputs = np.array([inputs.ravel(), np.ones(inputs.size)], np.float32)
        self.low, self.high = targets.astype(np.float32)
        self.flat = np.flatnonzero(self.high == self.low)
        self.inverse = 1 / np.where(self.high > self.low, self.high - self.low, np.inf)
        self.range = np.ptp(targets)
        self.block = max(CELLS_IN_CACHE // (UNITS * inputs.size), 1)
        self.hidden = np.empty((self.block * UNITS, inputs.size), np.float32)

    def __call__(self, genes):
        genes, hours = genes.astype(np.float32), len(self.low)
        first = np.stack([genes[:, :UNITS], genes[:, UNITS : 2 * UNITS]], axis=-1)
        half = genes[:, 2 * UNITS : -1] / 2
        rising = np.where(half * genes[:, :UNITS] > 0, half, 0)
        last = np.stack([rising, half - rising], axis=1)
        found = np.empty((len(genes), 2))
        for start in range(0, len(genes), self.block):
            rows = slice(start, start + self.block)
            weights = first[rows].reshape(-1, 2)
            hidden = np.matmul(weights, self.inputs, out=self.hidden[: len(weights)])
            sums = last[rows] @ np.tanh(hidden, out=hidden).reshape(-1, UNITS, 2 * hours)
            sums = sums.reshape(-1, 2, 2, hours)
            band = sums[:, 0] + sums[:, 1, ::-1]
            band += genes[rows, -1:, None] / 2
            np.tanh(band, out=band)
            band += 1
            band /= 2
            overlap = np.minimum(band[:, 1], self.high) - np.maximum(band[:, 0], self.low)
            touching = (overlap[:, self.flat] >= 0).sum(axis=1)
            found[rows, 0] = 1 - (np.maximum(overlap, 0) @ self.inverse + touching) / hours
            found[rows, 1] = (band[:, 1] - band[:, 0]).sum(axis=1) / (hours * self.range)
        return found


def with_spancast(inputs, targets, seed):
    return one_run(PaperObjectives(inputs, targets), np.random.default_rng(seed)).genes


def with_pymoo(inputs, targets, seed):
    objectives = BatchedNumpy(inputs, targets)

    class Network(Problem):
        def _evaluate(self, genes, out, *args, **kwargs):
            out["F"] = objectives(genes)

    problem = Network(n_var=GENES, n_obj=2, xl=-GENE_BOUNDS, xu=GENE_BOUNDS)
    algorithm = NSGA2(pop_size=POPULATION, eliminate_duplicates=False)
    return pymoo.optimize.minimize(problem, algorithm, ("n_gen", GENERATIONS + 1), seed=seed).X


def with_pygmo(inputs, targets, seed):
    objectives = BatchedNumpy(inputs, targets)

    class Network:
        def fitness(self, genes):
            return objectives(genes[None])[0]

        def batch_fitness(self, genes):
            return objectives(genes.reshape(-1, GENES)).ravel()

        def get_nobj(self):
            return 2

        def get_bounds(self):
            return -GENE_BOUNDS, GENE_BOUNDS

    batched = pygmo.bfe(pygmo.member_bfe())
    algorithm = pygmo.nsga2(gen=GENERATIONS, m=1 / GENES, seed=seed)
    algorithm.set_bfe(batched)
    population = pygmo.population(Network(), POPULATION // 4 * 4, b=batched, seed=seed)
    return pygmo.algorithm(algorithm).evolve(population).get_x()


def hourly_intervals(data, hours):
    """Scaled min-max intervals of the first whole pairs of hours: inputs and targets."""
    table = pd.read_csv(data / "wind" / SERIES[hours], index_col=0, parse_dates=True)
    ends = table.iloc[:, 0].resample("1h").agg(["min", "max"]).to_numpy().T
    pairs = np.array([ends[:, :-1], ends[:, 1:]])
    pairs = pairs[..., np.isfinite(pairs).all(axis=(0, 1))][..., :hours]
    return scaled(pairs, pairs.min(), pairs.max())


def compare(data, hours) -> Iterator[Row]:
    inputs, targets = hourly_intervals(data, hours)
    judge = BatchedNumpy(inputs, targets)
    trainers = {"ours": with_spancast, "pymoo": with_pymoo, "pygmo": with_pygmo}
    times, volumes = {name: [] for name in trainers}, {name: [] for name in trainers}
    with_spancast(inputs, targets, 0)
    for seed in SEEDS:
        for name, trainer in trainers.items():
            started = time.process_time()
            genes = trainer(inputs, targets, seed)
            times[name].append(time.process_time() - started)
            volumes[name].append(moocore.hypervolume(judge(genes), ref=[1, 1]))
    ours, *peers = (np.median(times[name]) for name in trainers)
    yield Row(
        f"The paper's training, {hours:,} hours",
        f"{ours:.3f} s, {min(peers) / ours:.1f} times faster",
        "pymoo {:.2f} s, pygmo {:.2f} s".format(*peers),
        "20 times faster",
        bool(min(peers) >= 20 * ours),
    )
    ours, *peers = (np.mean(volumes[name]) for name in trainers)
    yield Row(
        f"Its front's hypervolume, {hours:,} hours",
        f"{ours:.4f}",
        "pymoo {:.4f}, pygmo {:.4f}".format(*peers),
        "0.99 of the best",
        bool(ours >= 0.99 * max(peers)),
    )


def run(data: Path) -> Iterator[Row]:
    for hours in SERIES:
        yield from compare(data, hours)
