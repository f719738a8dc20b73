"""The real series that the network learns from, and those that are set aside.

`docs/load-network.md` gives each source, its licence and the layout of the folder.
"""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from spancast.arrays import FloatArray, IntArray

_ZONES = {
    "US/Pacific": "AVA AZPS BANC CHPD CISO DOPD GCPD IID LDWP NEVP PACW PGE PSEI SCL SRP TEPC TIDC "
    "TPWR WALC",
    "US/Mountain": "EPE IPCO NWMT PACE PNM PSCO WACM WAUW",
    "US/Central": "AEC AECI ERCO MISO SOCO SPA SWPP TVA",
}
"""The balancing authorities of each zone. All others are on Eastern time."""
_WITH_WEATHER = ("CISO", "ERCO", "ISNE", "PJM")


@dataclass
class Collection:
    """Real loads that share their days, their calendar and their weather."""

    dates: IntArray
    place: str
    """Whose public holidays they keep."""
    loads: dict[str, FloatArray]
    """Each is (days, 24) on the local clock."""
    weather: dict[str, FloatArray]
    """Of `temperature`, `sun`, `wind` and `humidity`, those that are known. A region also has its
    real `solar_output` and `wind_output`."""


def split_of(name: str) -> str:
    """A series' fixed part: `training`, `validation` to choose settings, or `test` for figures."""
    return {0: "validation", 1: "test"}.get(zlib.crc32(name.encode()) % 9, "training")


def zone_of(area: str) -> str:
    """The time zone of an area of EIA-930."""
    authority = area.split("-")[0]
    return next((zone for zone, own in _ZONES.items() if authority in own.split()), "US/Eastern")


def read_table(folder: Path, name: str) -> pd.DataFrame:
    """One of the pool's hourly tables, indexed by time in UTC."""
    table = pd.read_csv(folder / f"{name}.csv.gz", index_col="time", parse_dates=True)
    return table.tz_localize("UTC")


def read_pool(folder: Path, split: str) -> dict[str, list[Collection]]:
    """One split's collections: `buildings`, `regions` with weather, and `areas` without."""

    def collection(loads: pd.DataFrame, weather: pd.DataFrame, zone: str, place: str) -> Collection:
        names = [name for name in loads if split_of(str(name)) == split]
        table = loads[names].join(weather.ffill().bfill()).tz_convert(zone).tz_localize(None)
        table = table[~table.index.duplicated()]
        first, last = table.index[0].ceil("D"), table.index[-1].floor("D")
        table = table.reindex(pd.date_range(first, last, freq="h", inclusive="left"))
        days = {name: column.to_numpy().reshape(-1, 24) for name, column in table.items()}
        known = {name: table[name].ffill().to_numpy().reshape(-1, 24) for name in weather}
        dates = table.index[::24].to_numpy("M8[D]").astype(np.int64)
        return Collection(dates, place, {str(name): days[name] for name in names}, known)

    measured = read_table(folder, "cambridge/weather")
    measured = measured.assign(sun=measured.pop("irradiance") / 1000)
    campus = collection(read_table(folder, "cambridge/load"), measured, "Europe/London", "GB-ENG")
    loads, regions = read_table(folder, "eia930/load_2020_2024"), []
    for region in _WITH_WEATHER:
        given = read_table(folder, f"gfs_regions/{region.lower()}")
        weather = pd.DataFrame(
            {
                "temperature": given.temperature_k - 273.15,
                "sun": given.irradiance / 1000,
                "wind": given.wind_speed,
                "humidity": given.dewpoint_k - given.temperature_k,
                "solar_output": given.solar.clip(lower=0) / given.solar.quantile(0.99),
                "wind_output": given.wind / given.wind.quantile(0.99),
            }
        )
        own = loads.filter(like=f"{region}-").reindex(given.index)
        regions.append(collection(own, weather, zone_of(region), "US"))
    zones = loads.columns.groupby(loads.columns.map(zone_of))
    areas = [collection(loads[own], loads[[]], str(zone), "US") for zone, own in zones.items()]
    pool = {"buildings": [campus], "regions": regions, "areas": areas}
    return {kind: [each for each in listed if each.loads] for kind, listed in pool.items()}
