"""What is asked of Open-Meteo for a site, and its answers as weather runs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd

from spancast import progress
from spancast.arrays import DAY, HOUR, MINUTE
from spancast.notes import Note, tell
from spancast.weather import accumulated, answers, previous_runs
from spancast.weather.answers import Answer, Refused, Unavailable

NAME, DOWNLOADED = "open-meteo", "open-meteo files"
HOME = "https://open-meteo.com/"
CREDIT = "Weather data by Open-Meteo.com (CC BY 4.0)"
FROM_OPEN_METEO = "from_open_meteo"
"""A key of `attrs`, in weather that needs the credit."""

MODELS = ("ecmwf_ifs025", "icon_seamless", "ncep_gfs_seamless")
"""Each covers the globe, and has previous runs from early 2024."""
UNITS = {
    "wind_speed_100m": "m/s",
    "wind_direction_100m": "°",
    "wind_speed_10m": "m/s",
    "temperature_2m": "°C",
    "relative_humidity_2m": "%",
    "shortwave_radiation": "W/m²",
    "direct_radiation": "W/m²",
    "cloud_cover": "%",
}
VARIABLES = {
    "wind": ("wind_speed_100m", "wind_direction_100m", "wind_speed_10m"),
    "load": ("temperature_2m", "relative_humidity_2m", "shortwave_radiation", "wind_speed_10m"),
    "solar": ("shortwave_radiation", "direct_radiation", "cloud_cover", "temperature_2m"),
}
_CELLS = {"wind": "nearest"}
"""The service prefers a cell on land, which is wrong for a farm off the coast."""
_BLOCK = 14 * DAY
"""The most that counts as one request. Fixed blocks let sites and runs share answers."""
_RESERVE = 2 * DAY
"""How far a live run is kept beyond the horizon, to last through an outage."""
_MOST_DAYS = 16
_SINGLE_MODEL, _SINGLE_CYCLE = "ecmwf_ifs", 12 * HOUR
"""The one with a long archive of single runs. Its runs of 00 and 12 UTC reach farthest."""
_MOST_REFUSALS = 6
_PUBLIC_RUNS_FROM = int(datetime(2024, 3, 14, tzinfo=UTC).timestamp())
_PUBLIC_ARCHIVE_FROM = int(datetime(2024, 1, 1, tzinfo=UTC).timestamp())


def is_named(weather: object) -> bool:
    return isinstance(weather, str) and weather.strip().lower() == NAME


@dataclass(frozen=True)
class Order:
    """One site's weather. Every moment is in seconds from 1970."""

    location: tuple[float, float]
    kind: str
    lead: int
    """The farthest that a forecast reaches past its issue."""

    @property
    def units(self) -> dict[str, str]:
        """The columns of every run."""
        return {f"{name}_{model}": UNITS[name] for name in VARIABLES[self.kind] for model in MODELS}

    def present_run(self) -> pd.DataFrame:
        """The newest forecast, issued when it arrived."""
        from spancast.weather.client import Service

        days = min(math.ceil((self.lead + _RESERVE) / DAY) + 1, _MOST_DAYS)
        query = self._query([""]) | {"past_days": "1", "forecast_days": str(days)}
        with Service.from_environment() as service:
            answer = service.ask("api", query, days + 1)
        frame = self._table([answer], [""])
        issued = answer.arrived // MINUTE * MINUTE
        wanted = frame["time"].between(issued - HOUR, issued + self.lead + _RESERVE)
        run = frame[wanted].dropna(how="all", subset=list(self.units)).assign(issued=issued)
        if run.empty:
            raise Unavailable("its forecast held no values")
        return run[["time", "issued", *self.units]]

    def past_runs(self, after: int, until: int) -> pd.DataFrame:
        """The archive's runs issued after `after`: all up to `until`, and whole later ones."""
        from spancast.weather.client import Service

        days = previous_runs.days_to_cover(self.lead)
        suffixes = [f"_previous_day{day}" for day in range(1, days + 1)]
        blocks = []
        with Service.from_environment() as service:
            known = answers.now()
            first = max(after, _PUBLIC_ARCHIVE_FROM) if service.is_public else after
            starts = range(first // _BLOCK * _BLOCK, min(until, known) + days * DAY + 1, _BLOCK)
            for start in progress.track(list(starts), "Fetching past weather forecasts"):
                stop = min(start + _BLOCK, known // DAY * DAY + (days + 1) * DAY)
                span = {"start_date": _date(start), "end_date": _date(stop - DAY)}
                query = self._query(suffixes) | span
                blocks.append(service.ask("previous-runs-api", query, (stop - start) // DAY, stop))
                # Until a run is out, its place in the archive holds the run before it.
                known = min(known, blocks[-1].arrived if blocks[-1].arrived < stop else known)
        if not blocks:
            return pd.DataFrame(columns=["time", "issued", *self.units])
        frame = self._table(blocks, suffixes)
        runs = previous_runs.as_runs(frame)
        first_cut = previous_runs.issue_times(frame["time"].to_numpy()[-1:] + HOUR, days)[0]
        last = min(known, int(first_cut) - 1)
        runs = runs[runs["issued"].between(after + 1, last)]
        whole = runs["issued"].value_counts() == days * previous_runs.CYCLE // HOUR
        due = range(last - (last - previous_runs.ARRIVAL) % _SINGLE_CYCLE, after, -_SINGLE_CYCLE)
        singles = self._single_runs([issued for issued in due if not whole.get(issued, False)])
        return pd.concat([runs, *singles]).drop_duplicates(["issued", "time"], keep="last")

    def _single_runs(self, issue_times: list[int]) -> Iterator[pd.DataFrame]:
        """Whole runs, newest first. Each costs a request, so they only fill the archive's holes."""
        from spancast.weather.client import Service

        days = min(math.ceil(self.lead / DAY) + 2, _MOST_DAYS)
        query = self._query([""]) | {"models": _SINGLE_MODEL, "forecast_days": str(days)}
        refusals = 0
        with Service.from_environment() as service:
            for issued in progress.track(issue_times, "Fetching single weather runs"):
                begun = issued - previous_runs.ARRIVAL
                if refusals == _MOST_REFUSALS or (service.is_public and begun < _PUBLIC_RUNS_FROM):
                    return
                run = {"run": str(np.datetime64(begun, "s").astype("M8[m]"))}
                try:
                    answer = service.ask("single-runs-api", query | run, days, issued)
                except Refused:
                    refusals += 1
                    continue
                except Unavailable as fault:
                    text = f"Open-Meteo's past forecasts have holes that were not filled: {fault}."
                    tell(Note("weather-holes", text))
                    return
                # With one weather model, the service leaves its name off the columns.
                named = {f"{name}_{MODELS[0]}": values for name, values in answer.hourly.items()}
                frame = self._table([replace(answer, hourly=answer.hourly | named)], [""])
                frame = frame.dropna(how="all", subset=list(self.units))
                refusals = 0 if len(frame) else refusals + 1
                yield frame.assign(issued=issued)

    def _query(self, suffixes: list[str]) -> dict[str, str]:
        latitude, longitude = (f"{round(part, 1) + 0.0:.1f}" for part in self.location)
        return {
            "latitude": latitude,  # to a tenth of a degree, so that neighbours ask the same
            "longitude": longitude,
            "hourly": ",".join(name + end for name in VARIABLES[self.kind] for end in suffixes),
            "models": ",".join(MODELS),
            "cell_selection": _CELLS.get(self.kind, "land"),
            "wind_speed_unit": "ms",
            "timeformat": "unixtime",
        }

    def _table(self, blocks: list[Answer], suffixes: list[str]) -> pd.DataFrame:
        """The answers end to end. Where a weather model has no value, another's stands in."""

        def column(name: str) -> Any:
            return np.concatenate([answer.column(name) for answer in blocks])

        columns = {"time": column("time").astype(np.int64)}
        for name in (name + end for name in VARIABLES[self.kind] for end in suffixes):
            values = np.array([column(f"{name}_{model}") for model in MODELS])
            first = values[np.isnan(values).argmin(axis=0), np.arange(values.shape[1])]
            for model, own in zip(MODELS, values, strict=True):
                columns[f"{name}_{model}"] = np.where(np.isnan(own), first, own)
        frame = pd.DataFrame(columns)
        return accumulated.at_middles(frame) if accumulated.has_means(frame) else frame


def _date(moment: int) -> str:
    return str(np.datetime64(moment, "s").astype("M8[D]"))
