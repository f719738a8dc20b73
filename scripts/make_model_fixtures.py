"""Save a small model of each kind in tests/fixtures/, for later releases to open.

Run it when the format's version changes: python scripts/make_model_fixtures.py
Only the record is kept, since a later release learns the rest again. Beside each model go what it
forecast and the files that come next. Older formats' files stay.
"""

import json
import sys
from pathlib import Path

import pandas as pd

import spancast as sc
from spancast.storage.codec import arrays_in
from spancast.storage.model_file import VERSION, read_model
from spancast.storage.parts import write_parts
from spancast.storage.tables import write_csv

TESTS = Path(__file__).resolve().parents[1] / "tests"
DAY, NEXT_DAYS = pd.Timedelta(days=1), 3


def runs_of(columns: pd.DataFrame) -> pd.DataFrame:
    """A weather run every midnight, for 36 hours."""
    hourly = columns.resample("1h").first().round(1).rename_axis("time")
    runs = {issued: hourly[issued : issued + 1.5 * DAY] for issued in hourly.index[::24]}
    return pd.concat(runs, names=["issued"]).reset_index()


def keep_the_record(path: Path) -> None:
    file = read_model(path)
    document = {"record": file.document["record"]}
    arrays = {name: file.parts[name] for name, *_ in arrays_in(document)}
    write_parts(path, VERSION, document, arrays)
    path.with_name(f".{path.name}.lock").unlink(missing_ok=True)


def save(model: sc.Forecaster, table: pd.DataFrame, weather: pd.DataFrame, folder: Path) -> Path:
    """The table's first column holds the readings, and its last days are the next file."""
    path = folder / f"v{VERSION}-{model.options.kind}-{model.options.method}.spancast"
    end = table.index[-1].floor("D") - (NEXT_DAYS + 2) * DAY
    known, runs = table[: end + DAY].copy(), runs_of(weather)
    known.loc[end:, table.columns[0]] = None
    model.fit(known, runs[runs["issued"] <= end])
    model.site.mark_issued(forecast := model.predict())
    model.save(path)
    keep_the_record(path)
    write_csv(forecast.to_frame(), path.with_suffix(".forecast.csv"))
    write_csv(table[end : end + NEXT_DAYS * DAY].reset_index(), path.with_suffix(".next.csv"))
    following = runs["issued"].between(end + DAY, end + NEXT_DAYS * DAY)
    write_csv(runs[following], path.with_suffix(".weather.csv"))
    return path


def main(folder: Path) -> None:
    sys.path.append(str(TESTS))
    import generated
    from saved_sites import contents_of

    farm = generated.wind_farm(24, "30min", tz="Europe/Madrid").assign(in_service=50.0)
    farm["nacelle"] = (farm["u100"] ** 2 + farm["v100"] ** 2).round(1) ** 0.5
    plant = generated.solar_plant(24, "30min", tz="Europe/Madrid")
    town = generated.town_load(38, "15min", tz="Europe/Madrid")
    vendor = {"acme": (town["load"].resample("1h").mean() * 1.02).round().to_frame("median")}
    wind = {"capacity": 50, "available": "in_service", "limit": 45, "observed": "nacelle"}
    load = {"holidays": "ES", "threshold": 1000, "accept": "2024-01-10/2024-01-11", "blend": vendor}
    sites = [
        (sc.WindForecaster(horizon="3h", **wind), farm, ["u100", "v100"]),
        (sc.SolarForecaster(horizon="6h"), plant[["power", "ghi"]], ["ghi"]),
        (sc.LoadForecaster(horizon="6h", **load), town, ["temperature"]),
    ]
    lines = []
    for model, table, weather in sites:
        path = save(model, table.drop(columns=weather).round(3), table[weather], folder)
        lines.append(f" {json.dumps(path.name)}: {json.dumps(contents_of(model))}")
    (folder / f"v{VERSION}-held.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else TESTS / "fixtures")
