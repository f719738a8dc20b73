"""A fleet of loads from one long table, on disk: its fit, its ordinary hours and a midnight.

`python -m benchmarks.fleet 10000` runs it with that many sites. Each step is a real
`spancast fleet --jobs 1`, so the figures include starting Python and writing the summary.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks._measure import Row, process
from tests import generated

_WITH_PEAK = (
    "import resource; from spancast.cli.main import main; status = main(); "
    "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss); exit(status)"
)
_PER_GB = 2**30 if sys.platform == "darwin" else 2**20
_DAYS, _SHAPES = 56, 20
_FIRST_END = 24 * _DAYS - 3
"""The history ends at 21:00, so that the third hour after it ends at midnight."""
_LISTING = '[defaults]\nid = "feeder"\nkind = "load"\ntz = "UTC"\nfile = "rows.parquet"\n'


def long_table(loads: list[pd.Series], count: int, hours: slice) -> pd.DataFrame:
    """Some hours of so many feeders. Each is one of a few towns, at a size of its own."""
    times = loads[0].index[hours]
    values = np.array([load.to_numpy()[hours] for load in loads])[np.arange(count) % len(loads)]
    names = pd.Categorical([f"F{number}" for number in range(count)]).repeat(len(times))
    sized = (values * (1 + np.arange(count) / 50)[:, None]).round(2).ravel()
    return pd.DataFrame({"feeder": names, "time": np.tile(times, count), "load": sized})


def run(count: int = 1000) -> Iterator[Row]:
    loads = [generated.town_load(_DAYS + 1, seed=seed)["load"] for seed in range(_SHAPES)]
    steps = {
        f"Fit {count:,} loads of {_DAYS} days": (slice(_FIRST_END), None),
        "Their first hour": (slice(_FIRST_END, _FIRST_END + 1), None),
        "An ordinary hour": (slice(_FIRST_END + 1, _FIRST_END + 2), 5),
        "Midnight, when every site calibrates": (slice(_FIRST_END + 2, _FIRST_END + 3), None),
    }
    with TemporaryDirectory() as name:
        folder, out = Path(name), Path(name) / "out"
        (folder / "sites.toml").write_text(_LISTING)
        for work, (hours, most_ms) in steps.items():
            long_table(loads, count, hours).to_parquet(folder / "rows.parquet")
            arguments = "fleet", folder / "sites.toml", "--out", out, "--jobs", 1, "--pages", "none"
            done = process(sys.executable, "-c", _WITH_PEAK, *arguments)
            peak, each = int(done.output.split()[-1]), 1000 * done.cpu / count
            ours = f"{each:.1f} ms of CPU a site, {done.wall:.0f} s, {peak / _PER_GB:.2f} GB"
            is_met = peak < 4 * _PER_GB and each < (most_ms or np.inf)
            yield Row(work, ours, target=f"{most_ms} ms, 4 GB" if most_ms else "4 GB", met=is_met)
        model, archive = (out / "F0" / file for file in ("model.spancast", "model.archive.csv"))
        sizes = f"{model.stat().st_size / 1e3:.0f} kB; {archive.stat().st_size / 4e3:.1f} kB"
        yield Row("A model; an issue in its archive, before packing", sizes)


if __name__ == "__main__":
    for row in run(int(sys.argv[1])):
        print(f"{row.work}: {row.ours}", flush=True)
