"""The demo's three parts. Each writes its input, tests itself on the last months, and forecasts."""

import gzip
from importlib.resources import files
from pathlib import Path

import holidays

from spancast.demo.generated import SEVILLE, solar_plant, town_load
from spancast.demo.guides import grid_tables, trader_tables
from spancast.errors import InputError
from spancast.evaluation.backtest import Backtest, backtest
from spancast.forecasting.by_kind import LoadForecaster, SolarForecaster, WindForecaster
from spancast.forecasting.forecaster import Forecaster
from spancast.storage.atomic import replacing
from spancast.storage.tables import csv_text, write_csv

_DECILES = [level / 10 for level in range(1, 10)]


def write_inputs(folder: Path) -> None:
    """Write the three series, the guides' files and `SOURCES.txt`, but over no file of yours."""
    town = town_load(
        426, start="2023-10-17", tz="Europe/Madrid", holidays=holidays.country_holidays("ES")
    )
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


def _run(model: Forecaster, source: Path, test_from: str, title: str) -> Backtest:
    """Backtest a model, and write its report and its next forecast in its kind's folder."""
    result = backtest(model, source, test_from=test_from)
    result.title = title
    folder = source.parent / str(model.kind)
    result.save(folder)
    write_csv(result.model.predict().to_frame(), folder / "forecast.csv")
    return result


def wind(folder: Path) -> Backtest:
    """Test and forecast the real wind farm, from its readings alone."""
    model = WindForecaster(capacity=8.2, unit="MW", quantiles=_DECILES)
    title = "La Haute Borne wind farm (ENGIE's open data)"
    return _run(model, folder / "farm.csv", "2015-10-01", title)


def solar(folder: Path) -> Backtest:
    """Test and forecast the generated solar plant, day-ahead."""
    model = SolarForecaster(
        known_ahead="ghi,temperature",
        location=SEVILLE,
        capacity=20,
        tz="Europe/Madrid",
        unit="MW",
        horizon="next-day",
        issue_at="10:00",
        quantiles=_DECILES,
    )
    return _run(
        model, folder / "solar.csv", "2024-05-01", "A solar plant (generated, not measured)"
    )


def load(folder: Path) -> Backtest:
    """Test and forecast the generated town's load, from midnight."""
    model = LoadForecaster(
        known_ahead="temperature",
        holidays="ES",
        tz="Europe/Madrid",
        unit="MW",
        issue_at="00:00",
        quantiles=_DECILES,
    )
    return _run(model, folder / "load.csv", "2024-08-15", "A town's load (generated, not measured)")
