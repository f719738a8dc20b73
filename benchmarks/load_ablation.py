"""What each part of the load method gains, on the four utilities with years of history."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks._cases import Case, public_cases
from benchmarks._measure import Row
from spancast.demo.generated import wander
from spancast.methods.load import recipe
from spancast.methods.load.ensemble.reduction import Reduction

_KEEPING = Reduction.keeping
_NOISE_MEMORIES = (1, 1, 3, 3, 12, 12, 48, 48, 200, 200)
"""For each column of noise, the rows over which it changes."""


def _every_column(reduction: Reduction, columns: Any) -> Any:
    return reduction, columns


def _no_rules(reduction: Reduction, columns: Any) -> Any:
    return _KEEPING(replace(reduction, rules=[], effects=np.zeros((0, 3))), columns)


def _with_noise(case: Case) -> Case:
    rng, rows = np.random.default_rng(0), len(case.table)
    noise = {f"x{at}": wander(rng, rows, memory) for at, memory in enumerate(_NOISE_MEMORIES)}
    return replace(case, table=case.table.assign(**noise))


def rows_of(cases: list[Case]) -> Iterator[Row]:
    usual = [case.loss(case.quantiles()) for case in cases]
    noisy, unchanged = [_with_noise(case) for case in cases], nullcontext()
    no_reduction = patch.object(Reduction, "keeping", _every_column)
    for name, tested, change, method in (
        ("the paper's method", cases, unchanged, "paper"),
        ("the network alone", cases, patch.object(recipe, "_ENSEMBLE_DAYS", 10**6), "default"),
        ("no reduction", cases, no_reduction, "default"),
        ("no rules", cases, patch.object(Reduction, "keeping", _no_rules), "default"),
        ("ten columns of noise", noisy, unchanged, "default"),
        ("ten columns of noise, and no reduction", noisy, no_reduction, "default"),
    ):
        with change:
            ratios = np.divide([case.loss(case.quantiles(method=method)) for case in tested], usual)
        each = ", ".join(f"{one.name} {at:.3f}" for one, at in zip(cases, ratios, strict=True))
        yield Row(f"Loss over the default's: {name}", f"{geometric_mean(ratios):.3f} ({each})")


def run(data: Path) -> Iterator[Row]:
    yield from rows_of(list(public_cases(data, "utilities")))
