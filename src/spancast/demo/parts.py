"""The demo's three parts. Each writes its input, tests itself on the last months, and forecasts."""

import gzip
from importlib.resources import files
from pathlib import Path
from typing import Any

import holidays

from spancast.demo.generated import SEVILLE, solar_plant, town_load
from spancast.demo.guides import grid_tables, trader_tables
from spancast.errors import InputError
from spancast.evaluation.backtest import Backtest, backtest
from spancast.forecasting.forecaster import Forecaster
from spancast.storage.atomic import replacing
from spancast.storage.tables import csv_text, write_csv

_DECILES = [level / 10 for level in range(1, 10)]
_MADRID = "Europe/Madrid"
_SOLAR = {"known_ahead": "ghi,temperature", "location": SEVILLE, "capacity": 20, "tz": _MADRID}
_OPTIONS: dict[str, dict[str, Any]] = {
    "wind": {"capacity": 8.2},
    "solar": _SOLAR | {"horizon": "next-day", "issue_at": "10:00"},
    "load": {"known_ahead": "temperature", "holidays": "ES", "tz": _MADRID, "issue_at": "00:00"},
}
PARTS = {
    "wind": ("La Haute Borne wind farm (ENGIE's open data)", "farm.csv", "2015-10-01"),
    "solar": ("A solar plant (generated, not measured)", "solar.csv", "2024-05-01"),
    "load": ("A town's load (generated, not measured)", "load.csv", "2024-08-15"),
}
"""For each kind: the report's title, its file, and the start of its test."""


def write_inputs(folder: Path) -> None:
    """Write the three series, the guides' files and `SOURCES.txt`, but over no file of yours."""
    town = town_load(426, start="2023-10-17", tz=_MADRID, holidays=holidays.country_holidays("ES"))
    town = town[:"2024-12-14"]
    town.loc["2024-12-13":, "load"] = float("nan")
    plant = solar_plant(202, start="2024-01-01", oversize=1.25).drop(columns="clear_sky")
    plant.loc["2024-07-19 08:00":, "power"] = float("nan")
    here = files(__package__)
    contents = {
        folder / "farm.csv": gzip.decompress((here / "la_haute_borne.csv.gz").read_bytes()),
        folder / "solar.csv": "".join(csv_text(plant.reset_index())).encode(),
        folder / "load.csv": "".join(csv_text(town.reset_index())).encode(),
        folder / "SOURCES.txt": (here / "SOURCES.txt").read_bytes(),
    }
    for guide, tables in (("trader", trader_tables()), ("grid", grid_tables())):
        for name, table in tables.items():
            contents[folder / guide / f"{name}.csv"] = "".join(csv_text(table)).encode()
    for path, content in contents.items():
        # Another release's note on the sources begins alike.
        compared = slice(80 if path.suffix == ".txt" else None)
        if path.exists() and path.read_bytes()[compared] != content[compared]:
            raise InputError(f"{path} differs from the demo's. Move it, or pass another --out.")
    for path, content in contents.items():
        with replacing(path) as file:
            file.write(content)


def run(kind: str, folder: Path) -> Backtest:
    """Backtest one of `PARTS`, and write its report and its next forecast in its kind's folder."""
    title, file, test_from = PARTS[kind]
    model = Forecaster(kind=kind, unit="MW", quantiles=_DECILES, **_OPTIONS[kind])
    result = backtest(model, folder / file, test_from=test_from)
    result.title = title
    result.save(folder / kind)
    write_csv(result.model.predict().to_frame(), folder / kind / "forecast.csv")
    return result
