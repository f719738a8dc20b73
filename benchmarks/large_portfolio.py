"""What a total of 1,000 sites with 200 scenarios adds to a fleet's hourly update.

One model of load, with 90 days of track record, stands in for each site, with errors of its own.
The cost is that of 1,000 handovers, and of the portfolio's turn in a process of its own.
"""

import os
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import spancast as sc
from benchmarks._measure import Row
from spancast.demo.generated import town_load
from spancast.fleet.groups import hand_over, publish_groups
from spancast.fleet.handover import LIVE, Handover, Portfolio, portfolios_of
from spancast.operation.folder import SiteFolder
from spancast.portfolio.structure import Group


def handed_over(out: Path, portfolio: Portfolio, model: sc.LoadForecaster) -> float:
    """Returns the CPU seconds that the sites spend on it in an ordinary hour."""
    model.save(out / "shared.spancast")
    forecast, rng, seconds = model.predict(), np.random.default_rng(0), 0.0
    for name, role in portfolio.roles.items():
        (folder := SiteFolder(out / name)).path.mkdir()
        os.link(out / "shared.spancast", folder.model)
        found = hand_over(folder, model, forecast, role, None)
        if rng.random() < 0.8:
            rng.shuffle(found.contribution.errors.cells)
        found.write(folder.path / LIVE)
        started = time.process_time()
        hand_over(folder, model, forecast, role, Handover.read(folder.path / LIVE))
        seconds += time.process_time() - started
    return seconds


def portfolios_turn(out: Path, portfolio: Portfolio) -> tuple[float, float]:
    """Its CPU seconds, and the gigabytes by which the process's peak grew."""
    before = resource.getrusage(resource.RUSAGE_SELF)
    assert not publish_groups(out, [portfolio], "full")["all"].failed
    after = resource.getrusage(resource.RUSAGE_SELF)
    return sum(after[:2]) - sum(before[:2]), (after.ru_maxrss - before.ru_maxrss) / 1e6


def run(count: int = 1000) -> Iterator[Row]:
    load = town_load(150)[["load"]]
    model = sc.LoadForecaster(scenarios=200).fit(load[: 50 * 24]).update(load[50 * 24 :])
    sites = {f"s{number}": {"kind": "load", "scenarios": 200} for number in range(count)}
    [portfolio] = portfolios_of([Group("all", list(sites), {"scenarios": 200})], sites)
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        handing = handed_over(Path(folder), portfolio, model)
        seconds, gigabytes = pool.submit(portfolios_turn, Path(folder), portfolio).result()
    yield Row(
        f"A total of {count:,} sites, with 200 scenarios of 24 hours for each",
        f"{handing + seconds:.1f} s ({handing:.1f} in the sites' turns), {gigabytes:.2f} GB",
        target="10 s, 1 GB",
        met=handing + seconds < 10 and gigabytes < 1,
    )
