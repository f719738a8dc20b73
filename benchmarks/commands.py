"""Whole processes, by the clock on the wall: help, a first run, and fits and updates."""

import os
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks._measure import SPANCAST, Process, Row, process
from tests import generated

_NEW_HOURS = 53


def _timed(work: str, runs: list[Process], most: float) -> Row:
    wall, cpu = median(one.wall for one in runs), median(one.cpu for one in runs)
    return Row(work, f"{wall:.2f} s, {cpu:.2f} s of CPU", target=f"{most:g} s", met=wall <= most)


def first_steps() -> Iterator[Row]:
    yield _timed("`spancast --help`", [process(SPANCAST, "--help") for _ in range(5)], 0.3)
    with TemporaryDirectory() as folder:
        cold = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/cache"}
        demo = process(SPANCAST, "demo", "--out", f"{folder}/demo", env=cold)
    yield _timed("The first `spancast demo`, compiling included", [demo], 20)


def one_site(kind: str, days: int) -> Iterator[Row]:
    """Fit ten-minute power or hourly load, then update it with five single hours and two days."""
    make = generated.wind_farm if kind == "wind" else generated.town_load
    hours = [rows for _, rows in make(days + 3, start="2015-01-01").iloc[:, 0].resample("1h")]
    past, new = pd.concat(hours[:-_NEW_HOURS]), hours[-_NEW_HOURS:]
    site = f"{kind}, {len(past):,} readings"
    with TemporaryDirectory() as folder:
        model, file = Path(folder) / "site.spancast", Path(folder) / "readings.csv"
        past.to_csv(file)
        seconds = process(SPANCAST, "fit", file, "--kind", kind, "--out", model).wall
        size = model.stat().st_size / 1e6
        yield Row(f"`spancast fit`: {site}", f"{seconds:.1f} s; a file of {size:.1f} MB")

        def update(readings: pd.Series) -> Process:
            readings.to_csv(file)
            return process(SPANCAST, "update", model, file, "--out", f"{folder}/forecast.csv")

        yield _timed(f"`spancast update`, an hour: {site}", list(map(update, new[:5])), 0.6)
        work = f"`spancast update`, two days and their learning: {site}"
        yield _timed(work, [update(pd.concat(new[5:]))], 3)


def run() -> Iterator[Row]:
    yield from first_steps()
    for kind in ("wind", "load"):
        for days in (365, 3650):
            yield from one_site(kind, days)
