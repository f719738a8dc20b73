"""A loopback server that answers as Open-Meteo's /v1/forecast does, by its spec and source.

It serves `runs(variable, model, begun, times)`: what the run that began at `begun` forecast.
"""

import json
import threading
import time
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pandas as pd
import pytest

from spancast.weather import answers, client

HOUR, DAY = 3600, 86400
MODELS = {"ecmwf_ifs025", "icon_global", "gfs_global"}
OTHER_MODELS = {"ecmwf_ifs", "icon_eu", "icon_seamless"}
"""As on a server before 1.5.4, which does not know ncep_gfs_seamless."""
PLAN = "This API endpoint requires the API Professional or Enterprise plan"
VARIABLES = {
    *("wind_speed_10m", "wind_speed_100m", "wind_direction_100m", "temperature_2m", "cloud_cover"),
    *("relative_humidity_2m", "shortwave_radiation", "direct_radiation"),
}
PARAMETERS = {
    *("latitude", "longitude", "hourly", "models", "cell_selection", "wind_speed_unit", "apikey"),
    *("timeformat", "past_days", "forecast_days", "start_date", "end_date", "run"),
}
LIMITS = {
    60: (600, "Minutely API request limit exceeded. Please try again in one minute."),
    HOUR: (5000, "Hourly API request limit exceeded. Please try again in the next hour."),
    DAY: (10000, "Daily API request limit exceeded. Please try again tomorrow."),
}


def breeze(times):
    return 8 + 3 * np.sin(times / 47_000) + 2.5 * np.sin(times / 113_000 + 1)


def made_up(variable, model, begun, times):
    """Smooth weather, with an error that grows with the lead."""
    error = np.sin(begun / 9_973 + len(model)) * (times - begun) / (4 * DAY)
    if "radiation" in variable:
        return np.maximum(-np.cos((times - HOUR / 2) * 2 * np.pi / DAY), 0) * (600 + 50 * error)
    return (breeze(times) + error) * (25 if "direction" in variable else 1)


def seconds(text):
    return int(pd.Timestamp(text).timestamp())


class StandIn:
    def __init__(self, runs=made_up):
        self.runs, self.now = runs, int(time.time())
        self.requests, self.spent = [], {}
        self.faults = deque()
        """For the next requests: (status, body), or "hang"."""
        self.down = self.limited = False
        self.key, self.has_single_runs = None, True
        self.standard_plan = False
        self.broken_models, self.broken_runs = set(), set()
        self.height = lambda latitude, longitude: 0
        """Of the ground, in metres."""
        self.over = threading.Event()

    def answer(self, query):
        self.requests.append(query)
        if self.faults:
            if (fault := self.faults.popleft()) == "hang":
                self.over.wait(1)
                return 504, ""
            return fault
        if self.down:
            return 502, "<html>Bad Gateway</html>"
        if self.key and query.get("apikey") != self.key:
            return 400, refusal(f"The supplied API key {query.get('apikey')} is invalid.")
        if self.standard_plan and ("run" in query or "_previous_day" in query["hourly"]):
            return 403, refusal(PLAN)
        for window, (limit, reason) in LIMITS.items():
            if self.limited and self.spent.get((window, self.now // window), 0) >= limit:
                return 429, refusal(reason)
        variables, models = query["hourly"].split(","), query["models"].split(",")
        bare = {name.split("_previous_day")[0] for name in variables}
        if (
            unknown := (query.keys() - PARAMETERS)
            | (bare - VARIABLES)
            | (set(models) - MODELS - OTHER_MODELS)
        ):
            return 400, refusal(f"Cannot initialize from invalid String value {unknown}")
        today = self.now // DAY * DAY
        begun = seconds(query["run"]) if "run" in query else None
        if begun and not (self.has_single_runs and begun <= self.now - 6 * HOUR):
            return 400, refusal("The requested model run is not available")
        if self.broken_models.intersection(models):
            return 500, refusal("Something went wrong")
        if begun in self.broken_runs:
            return 200, "Unexpected error while streaming data: modelRunUnavailable(model: App)"
        if begun:
            first, stop = begun, begun + int(query.get("forecast_days", 7)) * DAY
        elif "start_date" in query:
            first, stop = seconds(query["start_date"]), seconds(query["end_date"]) + DAY
        else:
            first = today - int(query.get("past_days", 0)) * DAY
            stop = today + int(query.get("forecast_days", 7)) * DAY
        if not first < stop <= today + 16 * DAY:
            return 400, refusal("Parameter 'end_date' is out of allowed range")
        share = len(variables) * len(models) / 10
        for window in LIMITS:
            key = window, self.now // window
            self.spent[key] = self.spent.get(key, 0) + max(
                1, share, share * (stop - first) / DAY / 14
            )
        times = np.arange(first, stop, HOUR)
        stamps = (
            times if query.get("timeformat") == "unixtime" else times.astype("M8[s]").astype("U16")
        )
        hourly = {"time": stamps.tolist()}
        for name in variables:
            for model in models:
                values = self.column(name, model, times, begun)
                if "speed" in name and query.get("wind_speed_unit") != "ms":
                    values = values * 3.6
                if "temperature" in name:
                    place = float(query["latitude"]), float(query["longitude"])
                    values = values - 0.0065 * self.height(*place)
                title = f"{name}_{model}" if len(models) > 1 else name
                hourly[title] = [None if np.isnan(one) else one for one in values.tolist()]
        return 200, json.dumps({"utc_offset_seconds": 0, "timezone": "GMT", "hourly": hourly})

    def column(self, name, model, times, run):
        days = name.partition("_previous_day")[2]
        if model == "icon_seamless":  # the regional model keeps only day 1
            model = "icon_eu" if int(days or 0) <= 1 else "icon_global"
        values = self.stored(name, model, times, run)
        if model == "ecmwf_ifs025":  # stored every three hours; a cubic spline gives the rest
            x, start = times % (3 * HOUR) / (3 * HOUR), times - times % (3 * HOUR)
            a, b, c, d = (self.stored(name, model, start + 3 * HOUR * n, run) for n in range(-1, 3))
            bend = c - a + x * (2 * a - 5 * b + 4 * c - d + x * (3 * (b - c) + d - a))
            values = np.where(x == 0, b, b + x * bend / 2).round(2)
            values = values.clip(0) if "radiation" in name and self.runs is made_up else values
        first = "2024-02-15" if "100m" in name else "2024-01-01"
        if model == "ecmwf_ifs025" and ("100m" in name or "radiation" in name):
            first = "2024-03-05"
        return np.where(bool(days) & (times < seconds(first)), np.nan, values)

    def stored(self, name, model, times, run):
        """Runs begin every six hours and are out six later. Each overwrites the one before."""
        variable, _, days = name.partition("_previous_day")
        begun = np.minimum(times - int(days or 0) * DAY, self.now - 6 * HOUR) // 21600 * 21600
        return self.runs(variable, model, np.full_like(times, run) if run else begun, times).round(
            2
        )

    def serve(self):
        stand_in = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                status, body = 404, refusal("Not Found")
                if url.path == "/v1/forecast":
                    status, body = stand_in.answer(dict(parse_qsl(url.query)))
                self.send_response(status)
                self.end_headers()
                self.wfile.write(body.encode())

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.handle_error = lambda *_: None  # a client that timed out has gone
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.address = f"http://127.0.0.1:{server.server_port}"
        return server


def refusal(reason):
    return json.dumps({"error": True, "reason": reason})


@pytest.fixture
def service(monkeypatch, tmp_path):
    """The stand-in. Its `now` is the client's clock too, which the client's waits move on."""
    stand_in = StandIn()
    server = stand_in.serve()

    def sleep(length):
        stand_in.now += round(length)

    monkeypatch.setenv(client.ADDRESS, stand_in.address)
    monkeypatch.setenv(client.CACHE, str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(answers, "now", lambda: stand_in.now)
    monkeypatch.setattr(client.Service, "sleep", staticmethod(sleep))
    yield stand_in
    stand_in.over.set()
    server.shutdown()
    server.server_close()
