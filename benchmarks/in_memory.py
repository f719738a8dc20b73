"""Models that stay in one Python process: a fleet of loads, and sites with long histories."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import spancast as sc
from benchmarks._measure import Row, cpu_seconds
from benchmarks.fleet import long_table
from tests import generated


def many_loads(count: int = 500) -> Iterator[Row]:
    """Eight weeks of history that ends at 14:00, and then three hours."""
    loads = [generated.town_load(56, seed=seed)["load"] for seed in range(20)]
    known, fleet = 56 * 24 - 10, sc.Fleet(id="feeder", kind="load")
    seconds = cpu_seconds(partial(fleet.fit, long_table(loads, count, slice(known))))
    yield Row(f"Fit {count} loads of eight weeks", f"{1000 * seconds / count:.1f} ms of CPU a site")
    hours = [long_table(loads, count, slice(at, at + 1)) for at in range(known, known + 3)]
    started = time.process_time()
    for rows in hours:
        assert len(fleet.update(rows).predict().to_frame()) == 24 * count
    each = 1000 * (time.process_time() - started) / len(hours) / count
    yield Row(
        "Their ordinary hour: `update`, `predict`, `to_frame`", f"{each:.2f} ms of CPU a site"
    )


def one_site(kind: str, days: int, step: str) -> Row:
    """Ten days of hourly updates, so that the slowest is one in which the model learns."""
    make = generated.wind_farm if kind == "wind" else generated.town_load
    readings: pd.Series = make(days + 10, step).iloc[:, 0]
    known = len(readings) * days // (days + 10)
    model = sc.Forecaster(kind=kind).fit(readings[:known])
    hours = [rows for _, rows in readings[known:].resample("1h")]
    seconds = [cpu_seconds(lambda rows=rows: model.update(rows).predict()) for rows in hours]
    median, slowest = 1000 * np.quantile(seconds, [0.5, 1])
    work = f"An hour's `update` and `predict`: {kind}, {known:,} readings"
    ours = f"{median:.1f} ms at the median, {slowest:.0f} ms at most"
    return Row(work, ours, target="5 ms at the median", met=bool(median <= 5))


def run() -> Iterator[Row]:
    yield from many_loads()
    for site in (("wind", 365, "10min"), ("wind", 365, "1min"), ("load", 3 * 365, "1h")):
        yield one_site(*site)
