"""Load on series that neither the network's training nor any choice of settings has seen.

They are the pool's series whose split is `test`. Each has four weeks of history, and is then
forecast at 10:00 for the next day through twelve weeks. The buildings have measured temperature,
for spancast and LightGBM alike, and the areas have no weather.
"""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks._cases import Case
from benchmarks._measure import Row
from benchmarks._peers import compared
from training.pool import read_table, split_of, zone_of

FIRST_DAY, TEST_FROM = pd.Timestamp("2022-01-31"), "2022-02-28"
"""Fixed before any result was seen: the last spring that both sets have, with its clock change."""
_LEAST_READ = 0.9
"""The share of its history, and of the whole span, that a series must have readings for."""


def _spans(loads: pd.DataFrame, weeks: int, zone: str | None = None) -> list[pd.Series]:
    """The test series with enough readings, by name. With no `zone`, each has its area's."""
    found = []
    for name in sorted(name for name in loads if split_of(name) == "test"):
        last_day = pd.Timestamp(TEST_FROM) + pd.Timedelta(weeks=weeks, days=1)
        load = loads[name].tz_convert(zone or zone_of(name))
        load = load[f"{FIRST_DAY:%F}" : f"{last_day:%F}"]
        if min(load.notna().mean(), load[:TEST_FROM].notna().mean()) >= _LEAST_READ:
            found.append(load)
    return found


def run(data: Path, most: int = 12, weeks: int = 12) -> Iterator[Row]:
    pool = data / "pool"
    temperature = read_table(pool, "cambridge/weather")["temperature"].tz_convert("Europe/London")
    buildings = _spans(read_table(pool, "cambridge/load"), weeks, "Europe/London")
    areas = _spans(read_table(pool, "eia930/load_2020_2024"), weeks)
    for group, loads, weather, place in (
        ("Buildings", buildings, {"temperature": temperature.ffill()}, "GB-ENG"),
        ("Areas", areas, {}, "US"),
    ):
        tables = {load.name: load.to_frame("load").assign(**weather) for load in loads[:most]}
        options = {"holidays": place}
        cases = (Case(name, "load", table, TEST_FROM, options) for name, table in tables.items())
        yield from compared(group, cases)
