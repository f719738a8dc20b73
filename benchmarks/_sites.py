"""Generated sites for the benchmarks of the fleet and the service. Every other one is a farm."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from spancast.arrays import HOUR
from spancast.fleet.listing import read_listing
from spancast.operation.folder import SiteFolder
from spancast.operation.update import update
from tests import generated

KINDS = ("wind", "load")
SERVICE_ENDS = pd.Timestamp("2024-12-30 22:00")


def readings(kind: str, days: int, seed: int) -> pd.DataFrame:
    """Ten-minute power, or hourly load, from the start of 2024."""
    if kind == "wind":
        return generated.wind_farm(days, start="2024-01-01", seed=seed)[["power"]]
    return generated.town_load(days, seed=seed)[["load"]]


def hour_of(feed: pd.DataFrame, number: int) -> str:
    """The readings of the hour that comes so many after the saved ones, as CSV."""
    start = SERVICE_ENDS + pd.Timedelta(hours=number)
    return feed[start : start + pd.Timedelta(minutes=59)].to_csv()


def write_listing(folder: Path, files: list[str]) -> Path:
    tables = (
        f'[sites.s{number}]\nkind = "{KINDS[number % 2]}"\nfile = "{file}"\n'
        for number, file in enumerate(files)
    )
    (folder / "sites.toml").write_text("".join(tables))
    return folder / "sites.toml"


@dataclass
class InService:
    """Sites with a year of readings and a full track record, so that their files have full size.

    They are copies of one farm and one town, with their hours of learning spread evenly, as those
    of different sites are.
    """

    folder: Path
    count: int

    def __post_init__(self) -> None:
        self._feeds = {kind: readings(kind, 400, 0) for kind in KINDS}
        self.out = self.folder / "out"
        self.listing = write_listing(
            self.folder, [f"{KINDS[n % 2]}.csv" for n in range(self.count)]
        )
        listing = read_listing(self.listing)
        sites = [listing.site(name) for name in listing.names]
        for first, kind in enumerate(KINDS):
            feed, model = self._feeds[kind], sites[first].forecaster()
            model.fit(feed[:"2024-10-15"]).update(feed[feed.index < SERVICE_ENDS])
            model.attachment["listing"] = sites[first].listing()
            engine = model.site.engine
            for number, site in enumerate(sites[first::2]):
                engine.learning_phase = number * HOUR % engine.recipe.learning_interval
                update(model, SiteFolder(self.out / site.name).model)

    def hour(self, kind: str, number: int) -> str:
        return hour_of(self._feeds[kind], number)
