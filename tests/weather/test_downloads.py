"""Open-Meteo's CSV files, as its writer lays them out."""

import numpy as np
import pandas as pd
import pytest

from spancast.errors import SpancastWarning
from spancast.readings.weather import read_weather

DETAILS = "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation"
HOURS = pd.date_range("2025-01-15", periods=96, freq="h", name="time")
WIND = pd.DataFrame({"wind_speed_100m (m/s)": np.arange(96.0)}, HOURS)


def download(*sections, place="50.02,8.06,120.0"):
    tables = (section.to_csv(date_format="%Y-%m-%dT%H:%M") for section in sections)
    return "\n".join([f"{DETAILS}\n{place},0,GMT,GMT\n", *tables]).encode()


def read(*files):
    return read_weather(list(files), "UTC")


def test_one_site_is_one_place_whatever_the_cell():
    weather = read(download(WIND[:50]), download(WIND[48:], place="50.25,8.0,120.0"))
    assert weather["wind_speed_100m"].tolist() == list(range(96))
    for elsewhere in ("50.25,8.0,310.0", "50.02,8.06,310.0", "52.0,8.0,120.0"):
        assert len(read(download(WIND[:50]), download(WIND[48:], place=elsewhere)).columns) == 3
    at_sea = (download(WIND, place=f"{latitude},2.0,0.0") for latitude in (54.0, 54.25))
    assert len(read(*at_sea).columns) == 3


def test_two_places_in_one_cell_stay_two_in_every_file():
    def both(rows):
        places = "0,50.02,8.06,120.0,0,GMT,GMT\n1,50.02,8.06,120.0,0,GMT,GMT"
        table = pd.concat({0: rows, 1: -rows}, names=["location_id"])
        return f"location_id,{DETAILS}\n{places}\n\n{table.to_csv()}".encode()

    weather = read(both(WIND[:48]), both(WIND[48:]))
    assert weather["wind_speed_100m_place1"].tolist() == list(range(96))
    assert weather["wind_speed_100m_place2"].tolist() == list(range(0, -96, -1))


def test_every_section_within_the_day_is_read():
    quarters = pd.date_range("2025-01-15", periods=192, freq="15min", name="time")
    warmth = pd.DataFrame({"temperature_2m (°C)": np.arange(192) / 10}, quarters)
    present = pd.DataFrame({"rain (mm)": 1.0}, HOURS[:1])
    daily = b"\ntime,sunrise (iso8601)\n2025-01-15,2025-01-15T07:10\n2025-01-16,2025-01-16T07:09\n"
    weather = read(download(present, warmth, WIND) + daily)
    assert weather.drop(columns="time").count().to_dict() == {
        "wind_speed_100m": 96,
        "temperature_2m": 192,
    }


def test_a_download_that_a_spreadsheet_saved_again_reads_the_same():
    quarters = pd.date_range("2025-01-15", periods=8, freq="15min", name="time")
    clean = download(pd.DataFrame({"temperature_2m (°C)": 1.5}, quarters), WIND)
    clean = clean.replace(b",0,GMT,GMT", b",3600,Europe/Berlin,CET")
    padded = b"\r\n".join(line + b"," * (5 - line.count(b",")) for line in clean.splitlines())
    for saved in (padded, padded.replace(b",", b";"), b"My farm\n" + clean.replace(b",", b", ")):
        pd.testing.assert_frame_equal(read(saved), read(clean))
    assert read(clean)["time"].iloc[0] == pd.Timestamp("2025-01-14 23:00Z")


def test_previous_days_are_runs_so_tomorrow_never_shows_day_zero():
    days = {"": 0.0, "_previous_day1": 1.0, "_previous_day2": 2.0}
    table = pd.DataFrame(
        {f"wind_speed_100m{end}_icon_eu (m/s)": n for end, n in days.items()}, HOURS
    )
    table.iloc[50, 1] = np.nan
    with pytest.warns(SpancastWarning, match='"rain" has no previous days'):
        runs = read(download(table.assign(**{"rain (mm)": 0.5})))
    assert list(runs) == ["time", "issued", "wind_speed_100m_icon_eu"]
    known = runs[runs["issued"] <= "2025-01-16 10:00Z"].groupby("time").last().iloc[:, 1]
    assert known["2025-01-17"].tolist() == [1, 1, 2, 1, 1, 1] + [2] * 18
    assert (known["2025-01-16 06:00":] > 0).all()
    pd.testing.assert_frame_equal(read_weather(runs, "UTC"), runs)


@pytest.mark.parametrize("model", ["", "_ecmwf_ifs025"])
def test_a_model_that_may_be_interpolated_is_known_a_cycle_later(model):
    table = pd.DataFrame({f"wind_speed_100m_previous_day1{model} (m/s)": 1.0}, HOURS)
    issued = read(download(table)).set_index("time")["issued"]
    assert set(issued["2025-01-17 00:00":"2025-01-17 05:00"]) == {pd.Timestamp("2025-01-16 14:00Z")}


def test_a_mean_over_the_hour_before_is_moved_to_its_middle():
    columns = {"shortwave_radiation (W/m²)": [0, 100, 300], "wind_direction_10m (°)": [340, 0, 40]}
    weather = read(download(pd.DataFrame(columns | {"cloud_cover (%)": [0, 10, 50]}, HOURS[:3])))
    assert weather["time"].iloc[1] == pd.Timestamp("2025-01-15 00:30Z")
    assert weather.iloc[1:, 1:].to_numpy().tolist() == [[100, 350, 5], [300, 20, 30]]
    pd.testing.assert_frame_equal(read_weather(weather, "UTC"), weather)
    instants = pd.DataFrame({"shortwave_radiation_instant (W/m²)": [0, 1, 2]}, HOURS[:3])
    assert read(download(instants))["time"].iloc[0] == pd.Timestamp("2025-01-15 00:00Z")
