"""What is asked of Open-Meteo for a site, and the conversion of its answers to weather runs.

A table of runs has `time` and `issued` in seconds from 1970, and a column for each variable and
weather model.
"""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from spancast import progress
from spancast.arrays import DAY, HOUR, MINUTE
from spancast.notes import Note, tell
from spancast.weather import accumulated, answers, previous_runs
from spancast.weather.answers import Answer, Denied, ModelFailed, Refused, Unavailable

if TYPE_CHECKING:
    from spancast.weather.client import Service

NAME, DOWNLOADED = "open-meteo", "open-meteo files"
"""What a model records as the source of its weather: fetched, or given as Open-Meteo's files."""
HOME = "https://open-meteo.com/"
LICENCE = "https://creativecommons.org/licenses/by/4.0/"
CREDIT = f"Weather data by Open-Meteo.com ({HOME}), under CC BY 4.0 ({LICENCE})"
FROM_OPEN_METEO = "from_open_meteo"
"""A key of `attrs`, in weather that needs the credit."""

MODELS = ("ecmwf_ifs025", "icon_global", "gfs_global")
"""The weather models that are asked for by default. Each is one model that covers the globe."""
_GLOBAL_PART = {"icon_seamless": "icon_global", "ncep_gfs_seamless": "gfs_global"}
"""What is asked for a saved model whose columns bear these names. A "seamless" model mixes in
regional ones that keep only day 1, so its live runs would not be like its past ones."""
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
"""What is fetched for each kind of site. The first is the one that matters most."""
_CELLS = {"wind": "nearest"}
"""The service prefers a cell on land, which is wrong for a farm off the coast."""
_BLOCK = 14 * DAY
"""The most that counts as one request. Fixed blocks let sites and runs share answers."""
_RESERVE = 2 * DAY
"""How far a live run is kept beyond the horizon, to last through an outage."""
_MOST_DAYS = 16
"""The farthest that the service forecasts."""
_SINGLE_MODEL, _SINGLE_CYCLE = "ecmwf_ifs", 12 * HOUR
"""The one with a long archive of single runs. Its runs of 00 and 12 UTC reach farthest."""
_MOST_REFUSALS = 6
"""After so many missing single runs in a row, the archive is taken to have no more."""
_PUBLIC_RUNS_FROM = int(datetime(2024, 3, 14, tzinfo=UTC).timestamp())
"""When the public archive of single runs begins."""
_PUBLIC_ARCHIVE_FROM = int(datetime(2024, 1, 1, tzinfo=UTC).timestamp())
_PUBLIC_HUB_WIND_FROM = int(datetime(2024, 2, 15, tzinfo=UTC).timestamp())
"""ECMWF's wind at 100 m and its radiation begin on 5 March. Until then other models stand in."""


def is_named(weather: object) -> bool:
    """Whether a weather source is the word "open-meteo", and not a file or a frame."""
    return isinstance(weather, str) and weather.strip().lower() == NAME


def models_in(columns: Iterable[str], kind: str) -> tuple[str, ...]:
    """The weather models whose names end a site's columns, as in `cloud_cover_icon_global`.

    It is empty if any column is not a variable that is fetched for this kind of site.
    """
    pattern = re.compile(f"(?:{'|'.join(VARIABLES[kind])})_([a-z0-9_]+)")
    found = [pattern.fullmatch(name) for name in columns]
    return tuple(dict.fromkeys(one[1] for one in found if one)) if all(found) else ()


@dataclass(frozen=True)
class Order:
    """The weather that one site needs. Every moment is in seconds from 1970."""

    location: tuple[float, float]
    kind: str
    lead: int
    """The farthest that a forecast reaches past its issue, in seconds."""
    models: tuple[str, ...] = MODELS

    @property
    def units(self) -> dict[str, str]:
        """The columns of every run, each with its unit."""
        return {
            f"{name}_{model}": UNITS[name] for name in VARIABLES[self.kind] for model in self.models
        }

    def present_run(self) -> pd.DataFrame:
        """The newest forecast, issued when it arrived."""
        from spancast.weather.client import Service

        days = min(math.ceil((self.lead + _RESERVE) / DAY) + 1, _MOST_DAYS)
        query = self._query([""]) | {"past_days": "1", "forecast_days": str(days)}
        with Service.from_environment() as service:
            answer = self._ask(service, "api", query, days + 1)
        frame = self._table([answer], [""])
        issued = answer.arrived // MINUTE * MINUTE
        wanted = frame["time"].between(issued - HOUR, issued + self.lead + _RESERVE)
        run = frame[wanted].dropna(how="all", subset=list(self.units)).assign(issued=issued)
        if run.empty:
            raise Unavailable("its forecast held no values")
        return run[["time", "issued", *self.units]]

    def past_runs(self, after: int, until: int) -> pd.DataFrame:
        """The past runs that were issued after `after`, at least up to `until`.

        They come from the archive of previous runs, in blocks of two weeks. Later runs are included
        if the last block holds them whole. Single runs fill the archive's holes.
        """
        from spancast.weather.client import Service

        days = previous_runs.days_to_cover(self.lead)
        suffixes = [f"_previous_day{day}" for day in range(1, days + 1)]
        blocks = []
        with Service.from_environment() as service:
            known = answers.now()
            begins = _PUBLIC_HUB_WIND_FROM if self.kind == "wind" else _PUBLIC_ARCHIVE_FROM
            first = max(after, begins) if service.is_public else after
            starts = range(first // _BLOCK * _BLOCK, min(until, known) + days * DAY + 1, _BLOCK)
            for start in progress.track(list(starts), "Fetching past weather forecasts"):
                stop = min(start + _BLOCK, known // DAY * DAY + (days + 1) * DAY)
                span = {"start_date": _date(start), "end_date": _date(stop - DAY)}
                query = self._query(suffixes) | span
                blocks.append(
                    self._ask(service, "previous-runs-api", query, (stop - start) // DAY, stop)
                )
                # Until a run is out, its place in the archive holds the run before it.
                known = min(known, blocks[-1].arrived if blocks[-1].arrived < stop else known)
        if not blocks:
            return pd.DataFrame(columns=["time", "issued", *self.units])
        frame = self._table(blocks, suffixes)
        # A row without the kind's main variable, as wind with no hub height, is no forecast.
        main = f"{VARIABLES[self.kind][0]}_{self.models[0]}"
        runs = previous_runs.as_runs(frame).dropna(subset=main)
        # `last` is the latest issue time whose run lies wholly within the blocks that were fetched.
        beyond, delay = frame["time"].to_numpy()[-1:] + HOUR, previous_runs.delay_of(self.models)
        last = min(known, int(previous_runs.issue_times(beyond, days, delay)[0]) - 1)
        runs = runs[runs["issued"].between(after + 1, last)]
        whole = runs["issued"].value_counts() == days * previous_runs.CYCLE // HOUR
        # The issue times of the 00 and 12 UTC runs, newest first. Those with holes are fetched
        # singly.
        due = range(last - (last - previous_runs.ARRIVAL) % _SINGLE_CYCLE, after, -_SINGLE_CYCLE)
        singles = self._single_runs([issued for issued in due if not whole.get(issued, False)])
        return pd.concat([runs, *singles]).drop_duplicates(["issued", "time"], keep="last")

    def _single_runs(self, issue_times: list[int]) -> Iterator[pd.DataFrame]:
        """Fetch the whole ECMWF run for each of these issue times, at one request each.

        The times must be newest first, as the search stops at the archive's start or after several
        missing runs. Each run stands in for all of the site's weather models.
        """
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
                except Unavailable as fault:
                    if isinstance(fault, Refused) and not isinstance(fault, Denied):
                        refusals += 1
                        continue
                    text = f"Open-Meteo's past forecasts have holes that were not filled: {fault}."
                    tell(Note("weather-holes", text))
                    return
                frame = self._table([_named(answer, self._asked[0])], [""])
                frame = frame.dropna(how="all", subset=list(self.units))
                refusals = 0 if len(frame) else refusals + 1
                yield frame.assign(issued=issued)

    @property
    def _asked(self) -> list[str]:
        """The service's name for each of `models`."""
        return [_GLOBAL_PART.get(model, model) for model in self.models]

    def _ask(
        self,
        service: "Service",
        host: str,
        query: dict[str, str],
        days: int,
        final_from: int | None = None,
    ) -> Answer:
        """The answer for all the weather models at once. The parameters are those of `Service.ask`.

        One broken model fails the whole request, so each is then asked alone, and the answers of
        those that work are joined.
        """
        try:
            answer = service.ask(host, query, days, final_from)
            return answer if len(self.models) > 1 else _named(answer, self._asked[0])
        except ModelFailed as fault:
            found = {}
            for model in self._asked:
                with suppress(ModelFailed):
                    alone = service.ask(host, query | {"models": model}, days, final_from)
                    found[model] = _named(alone, model)
            if not found:
                raise
            if lost := " and ".join(model for model in self._asked if model not in found):
                text = f"Open-Meteo failed for {lost}: {fault}. Another weather model stands in."
                tell(Note("weather-model-failed", text))
        hourly = {name: values for one in found.values() for name, values in one.hourly.items()}
        return Answer(hourly, min(one.arrived for one in found.values()))

    def _query(self, suffixes: list[str]) -> dict[str, str]:
        """The parameters that ask for the site's variables, each with these endings."""
        # Temperature is corrected to the height of the very place. Wind is not, so farms within a
        # tenth of a degree can share one request.
        digits = 4 if "temperature_2m" in VARIABLES[self.kind] else 1
        latitude, longitude = (str(round(part, digits) + 0.0) for part in self.location)
        return {
            "latitude": latitude,
            "longitude": longitude,
            "hourly": ",".join(name + end for name in VARIABLES[self.kind] for end in suffixes),
            "models": ",".join(self._asked),
            "cell_selection": _CELLS.get(self.kind, "land"),
            "wind_speed_unit": "ms",
            "timeformat": "unixtime",
        }

    def _table(self, blocks: list[Answer], suffixes: list[str]) -> pd.DataFrame:
        """The answers end to end, with a column for each variable, suffix and weather model.

        `suffixes` are endings such as "_previous_day1". Where a model has no value, that of the
        first model with one stands in. Rows with mean irradiance are moved to the middle of their
        hour.
        """

        def column(name: str) -> Any:
            return np.concatenate([answer.column(name) for answer in blocks])

        columns = {"time": column("time").astype(np.int64)}
        for name in (name + end for name in VARIABLES[self.kind] for end in suffixes):
            values = np.array([column(f"{name}_{model}") for model in self._asked])
            first = values[np.isnan(values).argmin(axis=0), np.arange(values.shape[1])]
            for model, own in zip(self.models, values, strict=True):
                columns[f"{name}_{model}"] = np.where(np.isnan(own), first, own)
        frame = pd.DataFrame(columns)
        return accumulated.at_middles(frame) if accumulated.has_means(frame) else frame


def _named(answer: Answer, model: str) -> Answer:
    """An answer for one weather model, with that model's name put back on its columns."""
    named = {f"{name}_{model}": values for name, values in answer.hourly.items() if name != "time"}
    return replace(answer, hourly=named | {"time": answer.hourly["time"]})


def _date(moment: int) -> str:
    return str(np.datetime64(moment, "s").astype("M8[D]"))
