"""What a vendor's forecast gains when it is blended in, and the worth of `mean` and `above`.

LightGBM stands in for a good vendor, and its forecasts in a random order for a useless one.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks._cases import QUANTILE_COLUMNS, Case, public_cases
from benchmarks._measure import Row
from benchmarks._peers import better_trees


def rows_of(case: Case) -> Iterator[Row]:
    actual = case.actual[case.is_scored]
    threshold = actual.quantile(0.9)
    table = case.backtest(threshold=threshold)
    scored = table[case.is_scored]
    energy = scored["mean"].sum() / actual.sum()
    chance = scored["above"].mean() / (actual > threshold).mean()
    yield Row(
        f"`{case.name}`: `mean` over the energy; `above` over the share that passed the top tenth",
        f"{energy:.3f}; {chance:.2f}",
        target="within 3%; a fifth",
        met=bool(abs(energy - 1) <= 0.03 and abs(chance - 1) <= 0.2),
    )
    if case.kind != "load":
        return
    trees = better_trees(case)
    stamps = pd.DataFrame({"issued": case.issued, "time": case.hourly.index})
    vendor = stamps.join(pd.DataFrame(trees, columns=QUANTILE_COLUMNS)).dropna()
    shuffled = np.random.default_rng(0).permutation(vendor["q0.5"])
    noise = vendor[["issued", "time"]].assign(forecast=shuffled)
    blended, noisy = (case.loss(case.quantiles(blend=one)) for one in (vendor, noise))
    alone = case.loss(table[QUANTILE_COLUMNS].to_numpy())
    better = min(alone, case.loss(trees))
    yield Row(
        f"`{case.name}`: with LightGBM, over the better of the two; with noise, over alone",
        f"{blended / better:.3f}; {noisy / alone:.3f}",
        target="1.01; 1.02",
        met=blended <= 1.01 * better and noisy <= 1.02 * alone,
    )


def run(data: Path) -> Iterator[Row]:
    for case in public_cases(data, "utilities", "feeders", "young", "wind"):
        yield from rows_of(case)
