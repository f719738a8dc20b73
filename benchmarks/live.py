"""A running process: updates and forecasts, beside one load forecast by Chronos-2."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import spancast as sc
from benchmarks.measure import Row, peer_python, process
from spancast.forecasting.forecaster import Forecaster
from tests import generated

CHRONOS_PACKAGES = ["torch==2.13.0", "chronos-forecasting>=2"]
CHRONOS = """
import sys, time
import pandas as pd, torch
from chronos import BaseChronosPipeline

torch.set_num_threads(1)
pipeline = BaseChronosPipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
table = pd.read_csv(sys.argv[1], index_col=0).astype("float32")
past, future = table[-2072:-24], table[-24:]
known = list(table.columns[1:])
inputs = {
    "target": past["load"].to_numpy().copy(),
    "past_covariates": {name: past[name].to_numpy().copy() for name in known},
    "future_covariates": {name: future[name].to_numpy().copy() for name in known},
}
times = []
for _ in range(6):
    started = time.process_time()
    pipeline.predict([inputs], prediction_length=24)
    times.append(time.process_time() - started)
print(sorted(times)[len(times) // 2])
"""


def run() -> Iterator[Row]:
    for days, step in ((365, "10min"), (365, "1min")):
        power = generated.wind_farm(days + 10, step).power
        known = len(power) * days // (days + 10)
        hours = [rows for _, rows in power[known:].resample("1h")]
        updates, predictions, _ = _timed(sc.WindForecaster().fit(power[:known]), hours)
        median, slowest = np.quantile(updates + predictions, [0.5, 1])
        yield Row(
            f"Wind: an hour's `update` and `predict`, on {known:,} readings",
            f"{median * 1e3:.1f} ms at the median, {slowest * 1e3:.0f} ms at most",
            target="5 ms at the median",
            met=bool(median <= 5e-3),
        )
    yield from _load()


def _load() -> Iterator[Row]:
    table = generated.town_load(3 * 365 + 62)
    table["holiday"] = table.index.day_of_year.isin([1, 121, 228, 359]).astype(float)
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(file := Path(folder) / "load.csv")
        peer = float(process(peer_python("chronos", CHRONOS_PACKAGES), "-c", CHRONOS, file).output)

    def delivered(first: int, stop: int) -> pd.DataFrame:
        return table[first : stop + 48].assign(load=table["load"][first:stop])

    known = 3 * 365 * 24
    model = sc.LoadForecaster(known_ahead="temperature,holiday", issue_at="00:00")
    days = [delivered(first, first + 24) for first in range(known, known + 60 * 24, 24)]
    updates, predictions, afresh = _timed(model.fit(delivered(0, known)), days)
    works = (
        ("`predict` after an update, which has made that forecast", predictions, 1000),
        ("`predict` with nothing to reuse", afresh, 1000),
        ("a day's `update`, learning included", updates, 100),
    )
    for work, times, share in works:
        median = np.median(times)
        yield Row(
            f"Load: {work}, on three years",
            f"{median * 1e3:.2f} ms at the median: 1/{peer / median:,.0f}",
            f"Chronos-2 {peer:.2f} s",
            f"1/{share:,} of its CPU",
            bool(median * share <= peer),
        )


def _timed(model: Forecaster, batches: list) -> np.ndarray:
    """The CPU seconds of each batch's update, of the forecast after it, and of that one afresh."""
    times = []
    for batch in batches:
        started = time.process_time()
        model.update(batch)
        updated = time.process_time()
        model.predict()
        predicted = time.process_time()
        model.site.history.cache.pop("forecast")
        model.predict()
        times.append(np.diff([started, updated, predicted, time.process_time()]))
    return np.transpose(times)
