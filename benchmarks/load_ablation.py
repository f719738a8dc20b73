"""What each part of the load method gains, on the scoreboard's tasks and by its protocol."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from statistics import geometric_mean
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import spancast as sc
from benchmarks.measure import Row, referee
from spancast.demo.generated import wander
from spancast.methods.load import recipe
from spancast.methods.load.ensemble.reduction import Reduction

KEEPING = Reduction.keeping
NOISE_MEMORIES = (1, 1, 3, 3, 12, 12, 48, 48, 200, 200)


def _every_column(reduction: Reduction, columns: Any) -> Any:
    return reduction, columns


def _no_rules(reduction: Reduction, columns: Any) -> Any:
    return KEEPING(replace(reduction, rules=[], effects=np.zeros((0, 3))), columns)


def _tested(task: Any, method: str, noisy: bool) -> tuple[float, int]:
    """The loss over the best peer's, and the number of noise columns that were kept."""
    judge, table, rng = referee(), task.table, np.random.default_rng(0)
    if noisy:
        noise = {f"x{at}": wander(rng, len(table), own) for at, own in enumerate(NOISE_MEMORIES)}
        table = table.assign(**noise)
    model = sc.LoadForecaster(
        column="load",
        method=method,
        tz=task.tz or "UTC",
        issue_at="00:00",
        known_ahead=list(table.columns[1:]),
        quantiles=judge.LEVELS.tolist(),
    )
    result = sc.backtest(model, table, test_from=task.test_from)
    rows = result.forecasts
    rows = rows.set_index([pd.to_datetime(rows[name], utc=True) for name in ("issued", "time")])
    best = min(peer["load_24h"] for peer in task.peers.values())
    kept = (
        set(result.model.site.explain_last().facts["kept"]) - set(task.table.columns)
        if noisy
        else ()
    )
    return judge.judge(task, rows)[0]["load_24h"] / best, len(kept)


def run() -> Iterator[Row]:
    if not (judge := referee()):
        return
    tasks = judge.load_tasks(judge.HERE / "tasks.json", judge.DATA).values()
    tasks = [task for task in tasks if task.kind == "load"]
    means = {}
    for name, method, change, noisy in (
        ("the paper's method", "paper", None, False),
        ("the default", "default", None, False),
        ("the network alone", "default", patch.object(recipe, "_ENSEMBLE_DAYS", 10**6), False),
        ("no reduction", "default", patch.object(Reduction, "keeping", _every_column), False),
        ("no rules", "default", patch.object(Reduction, "keeping", _no_rules), False),
        ("ten noise columns", "default", None, True),
        (
            "ten noise columns, no reduction",
            "default",
            patch.object(Reduction, "keeping", _every_column),
            True,
        ),
    ):
        with change or nullcontext():
            ratios, kept = zip(*(_tested(task, method, noisy) for task in tasks), strict=True)
        means[name] = geometric_mean(ratios)
        each = ", ".join(f"{t.name} {ratio:.3f}" for t, ratio in zip(tasks, ratios, strict=True))
        yield Row(f"Load, loss over the best peer's: {name}", f"{means[name]:.3f} ({each})")
        if noisy and not change:
            worse = means[name] / means["the default"] - 1
            yield Row(
                "Noise columns kept, of 40, and their cost",
                f"{sum(kept)}; {worse:+.1%}",
                target="at most 2; under 1%",
                met=sum(kept) <= 2 and worse < 0.01,
            )
