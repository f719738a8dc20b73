import pandas as pd
import pytest
from reading_files import plain, series, text

from spancast.errors import InputError
from spancast.options import ReadOptions
from spancast.readings.decision_tables import read_table
from spancast.readings.forecasts import Forecasts
from spancast.readings.weather import read_weather

TRUTH = series("2024-07-01", 24, tz="Europe/Berlin")
DETAILS = "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation"


def open_meteo(truth=TRUTH, latitude=52.5, unit="km/h"):
    head = (
        f"{DETAILS}\n{latitude},13.4,38.0,7200,Europe/Berlin,CEST\n\ntime,wind_speed_80m ({unit})"
    )
    return plain(truth, head, "%FT%R")


def test_open_meteo_as_downloaded():
    daily = b"\ntime,temperature_2m_max (C)\n2024-07-01,25.0\n"
    for data in (open_meteo(), open_meteo() + daily):
        weather = read_weather(data, "UTC")
        assert list(weather["time"]) == list(TRUTH.index)
        assert weather["wind_speed_80m"].tolist() == pytest.approx(list(TRUTH / 3.6))
        assert weather.attrs["units"] == {"wind_speed_80m": "m/s"}
    with pytest.raises(InputError, match="Pass tz="):
        read_weather(open_meteo(), None)


def test_several_places_in_one_file_or_in_several():
    head = (
        f"location_id,{DETAILS}\n0,52,13,3,7200,X,X\n1,48,11,5,7200,X,X\n\nlocation_id,time,t (°C)"
    )
    data = text(head, TRUTH, lambda t, v: f"0,{t:%FT%R},{v}\n1,{t:%FT%R},{-v}")
    weather = read_weather(data, "Europe/Berlin").set_index("time")
    assert weather.to_dict() == {"t_place1": TRUTH.to_dict(), "t_place2": (-TRUTH).to_dict()}
    weather = read_weather([open_meteo(), open_meteo(latitude=48)], "UTC")
    assert list(weather) == ["time", "wind_speed_80m_place1", "wind_speed_80m_place2"]


def test_where_downloads_overlap_the_later_one_holds():
    files = [open_meteo(TRUTH[12:] * 2, unit="m/s"), open_meteo(TRUTH[:18], unit="m/s")]
    assert read_weather(files, "UTC")["wind_speed_80m"].tolist() == [*TRUTH[:12], *TRUTH[12:] * 2]


@pytest.mark.parametrize(
    "write", [str, lambda t: f"{t:%d/%m/%Y %H:%M}", lambda t: t.to_julian_date() - 2415018.5]
)
@pytest.mark.parametrize("title", ["issued", "Issue Time", "init_time", "reference_time"])
def test_overlapping_runs(write, title):
    starts = pd.date_range("2024-07-01", periods=3, freq="12h")
    runs = [(start, start + pd.Timedelta(hours=lead)) for start in starts for lead in range(30)]
    lines = [f"{write(issued)},{write(time)},{n}" for n, (issued, time) in enumerate(runs)]
    weather = read_weather("\n".join([f"{title},time,u", *lines]).encode(), None)
    assert list(zip(weather["issued"], weather["time"], strict=True)) == runs
    assert weather["u"].tolist() == list(range(90))
    with pytest.raises(InputError, match="Add a column `issued`"):
        read_weather(weather.drop(columns="issued"), None)
    pd.testing.assert_frame_equal(read_weather(weather, None), weather)


def test_runs_through_a_repeated_hour():
    times = series("2024-10-27", 6, tz="Europe/Berlin").index
    lines = [f"2024-10-26 {hour}:00,{time:%F %R},1" for hour in (10, 22) for time in times]
    weather = read_weather("\n".join(["issued,time,u", *lines]).encode(), "Europe/Berlin")
    assert list(weather["time"]) == [*times, *times]


def test_forecasts_are_found_by_their_names_and_start_their_periods():
    data = text("issued,time,q0.1,q0.9,source", TRUTH, lambda t, v: f"{TRUTH.index[0]},{t},1,{v},m")
    table = Forecasts.read(data, "forecasts", ReadOptions(stamps="end", tz="UTC"))
    assert table.coverage == 0.8 and list(table.rows["upper"]) == list(TRUTH.clip(1))
    assert list(table.rows["time"]) == list(TRUTH.index.as_unit("s").asi8 - 3600)


TABLE = "size;colour;class\n1;red;yes\n2;?;no\n1;red;yes\n2;NA;no\n1;red;yes\n"


@pytest.mark.parametrize(
    "saved",
    [
        TABLE,
        TABLE.replace(";", ","),
        TABLE.replace(";", " "),
        TABLE.replace("\n", ";\r\n"),
        "Cars;;\n\n" + TABLE + ";;\n",
        "# Made: today\n" + TABLE,
        "Inputs;;Output\n" + TABLE,
        TABLE.replace("class\n", "class\nm;-;-\n".replace("m;", "cm;")),
        TABLE.replace("1;red;yes", "1,0; RED ;Yes.", 1),
        TABLE.replace("1;", "1.0;", 1),
    ],
)
def test_decision_tables(saved):
    header, *rows = (line.split(";") for line in TABLE.splitlines())
    table = read_table(saved.encode(), ReadOptions())
    assert list(table) == header
    assert table.to_numpy().tolist() == rows


def test_codes_that_differ_on_purpose_stay_apart():
    table = read_table(b"a,b\n" + b"x,01\nX,1\n" * 5, ReadOptions())
    assert table.nunique().tolist() == [2, 2]


def test_a_ragged_decision_table_is_refused():
    with pytest.raises(InputError, match="line 3: there are 2 cells"):
        read_table(TABLE.replace("2;?;no", "2;no").encode(), ReadOptions())


def test_time_beside_valid_time_is_the_start_of_the_run():
    start = TRUTH.index[0]
    weather = read_weather(text("time,valid_time,u", TRUTH, lambda t, v: f"{start},{t},{v}"), "UTC")
    assert (set(weather["issued"]), list(weather["time"])) == ({start}, list(TRUTH.index))
    with pytest.raises(InputError, match="issue times only"):
        read_weather(plain(TRUTH, "issued,u"), "UTC")


def test_short_codes_keep_their_case_and_words_do_not():
    table = read_table(b"gene,sick\n" + b"AA,no\nAa,No\naa,yes\n" * 5, ReadOptions())
    assert table.nunique().tolist() == [3, 2]
