"""The service, under a real uvicorn. The clients run on the same machine.

The sites are copies of one wind farm and one town, each with a year of readings.
"""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

import spancast as sc
from benchmarks._measure import SPANCAST, Row
from tests import generated

_HOURS = 4
_LEARNING_HOURS = 14 * 24

Request = tuple[str, str, str | None]


def latencies(address: str, requests: list[Request]) -> list[float]:
    """The seconds that each request takes, one after another on one connection."""
    seconds = []
    with closing(HTTPConnection(address)) as connection:
        for request in requests:
            started = time.perf_counter()
            connection.request(*request)
            answer = connection.getresponse()
            body = answer.read()
            seconds.append(time.perf_counter() - started)
            if answer.status != 200:
                raise RuntimeError(body)
    return seconds


class Measured(NamedTuple):
    text: str
    slow: float
    """The 99th percentile, in milliseconds."""
    rate: float


def measured(address: str, clients: list[list[Request]]) -> Measured:
    """Send each client's requests, all the clients at once."""
    started = time.perf_counter()
    with ThreadPoolExecutor(len(clients)) as threads:
        seconds = np.concatenate(list(threads.map(lambda own: latencies(address, own), clients)))
    rate = len(seconds) / (time.perf_counter() - started)
    median, slow = np.percentile(1000 * seconds, [50, 99])
    text = f"{rate:,.0f} a second; median {median:.1f} ms, 99th percentile {slow:.1f} ms"
    return Measured(text, slow, rate)


def _saved_fleet(out: Path, count: int, days: int) -> list[list[pd.DataFrame]]:
    """Write the fleet's folder. Returns the farm's and the town's coming readings, by hour."""
    length, start = days + 16, "2024-01-01"
    feeds = {
        "s0": generated.wind_farm(length, start=start)["power"],
        "s1": generated.town_load(length, start=start)["load"],
    }
    table = pd.concat(feeds, names=["site", "time"]).rename("value").reset_index()
    end = pd.Timestamp(start) + pd.Timedelta(days=days, hours=10)
    is_old, is_known = table["time"] < end - pd.Timedelta(days=days // 5), table["time"] < end
    fleet = sc.Fleet(id="site", sites={"s0": {"kind": "wind"}, "s1": {"kind": "load"}})
    # The update fills the track record, so that the files have their full size.
    fleet.fit(table[is_old]).update(table[is_known & ~is_old]).save(out, pages="none")
    for number in range(2, count):
        shutil.copytree(out / f"s{number % 2}", out / f"s{number}")
    coming = (feed[end:].to_frame("value") for feed in feeds.values())
    return [[rows for _, rows in feed.resample("1h")] for feed in coming]


def _rows(address: str, count: int, coming: list[list[pd.DataFrame]]) -> Iterator[Row]:
    found = []
    for hour in range(_HOURS):
        bodies = [feed[hour].to_csv() for feed in coming]
        posts: list[Request] = [
            ("POST", f"/sites/s{number}/readings", bodies[number % 2]) for number in range(count)
        ]
        found.append(measured(address, [posts[: count // 2], posts[count // 2 :]]))
    # The first hour starts the workers, and in one of the others all the copies may learn.
    text, _, rate = sorted(found[1:], key=lambda one: one.rate)[1]
    yield Row("Post an hour's readings, two clients", text, target="100 a second", met=rate >= 100)
    reads: list[Request] = [
        ("GET", f"/sites/s{number % count}/forecast", None) for number in range(10 * count)
    ]
    text, slow, _ = measured(address, [reads])
    yield Row("Read a forecast, one client", text, target="10 ms", met=bool(slow < 10))
    yield Row("Read a forecast, four clients", measured(address, [reads[::4]] * 4).text)
    weeks = pd.concat(coming[0][_HOURS:_LEARNING_HOURS]).to_csv()
    with ThreadPoolExecutor(1) as thread:
        learning = thread.submit(latencies, address, [("POST", "/sites/s0/readings", weeks)])
        text, slow, _ = measured(address, [reads[:1] * 500])
        learning.result()
    yield Row("Read a site that is learning", text, target="10 ms", met=bool(slow < 10))


def run(count: int = 100, days: int = 365) -> Iterator[Row]:
    environment = os.environ | {"SPANCAST_TOKEN": ""}
    with TemporaryDirectory() as folder:
        coming = _saved_fleet(Path(folder), count, days)
        command = [SPANCAST, "serve", folder, "--port", "0"]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env=environment
        ) as server:
            try:
                yield from _rows(server.stdout.readline().split("//")[-1].strip(), count, coming)
            finally:
                server.terminate()
