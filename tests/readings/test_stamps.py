import datetime

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading_files import check, plain, refused, series, text

from spancast.errors import InputError, SpancastWarning
from spancast.readings.cells.zones import parse_moment, zone_name, zone_of

TRUTH = series("2024-03-01")
HOUR = pd.Timedelta("1h")
FORMATS = [
    *("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S.000", "%Y/%m/%d %H:%M", "%Y.%m.%d %H:%M"),
    *("%Y%m%d%H%M", "%Y%m%d%H", "%Y%m%dT%H%M%S", "%Y%m%d %H:%M", "%Y%m%d:%H%M", "%Y-%m-%dT%H"),
    *("%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M", "%d.%m.%Y %H:%M", "%d-%m-%Y %H.%M", "%d %m %Y %H:%M"),
    *("%d/%m/%y %H:%M", "%m/%d/%y %H:%M", "%y-%m-%d %H:%M", "%m/%d/%Y %I:%M:%S %p"),
    *("%d-%b-%Y %H:%M:%S", "%d-%b-%y %H:%M", "%d %B %Y %H:%M", "%b %d, %Y %I:%M %p"),
    *("%a, %d %b %Y %H:%M:%S", "%A, %B %d, %Y %I %p", "%d%b%Y:%H:%M:%S", "%d/%m/%Y - %Hh%M"),
    *("%Y年%m月%d日 %H:%M", "%d. März %Y %H:%M Uhr", "%d mars %Y %H:%M", "%d.%m.%Y, %H:%M"),
]


@pytest.mark.parametrize("form", FORMATS)
def test_formats(form):
    check(text("time;power", TRUTH, lambda t, v: f"{t:{form}};{v}"), TRUTH)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.dates(datetime.date(1995, 1, 1), datetime.date(2060, 1, 1)),
    st.sampled_from([form for form in FORMATS if "März" not in form and "mars" not in form]),
)
def test_any_three_days_in_any_format(start, form):
    truth = series(start)
    check(text("time;power", truth, lambda t, v: f"{t:{form}};{v}"), truth)


def serial(stamp):
    return (stamp - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")


LAYOUTS = {
    "unpadded": ("time", lambda t: f"{t.month}/{t.day}/{t.year} {t.hour}:00"),
    "midnight dropped": ("time", lambda t: f"{t:%Y-%m-%d %H:%M}".removesuffix(" 00:00")),
    "serial": ("time", lambda t: f"{serial(t):.5f}"),
    "serial and hour": ("date,hour", lambda t: f"{int(serial(t))},{t.hour}"),
    "serial and fraction": ("date,time", lambda t: f"{int(serial(t))},{t.hour / 24:.6f}"),
    "date and time": ("Date,Time", lambda t: f"{t:%d/%m/%Y,%H:%M}"),
    "time and date": ("Time,Date", lambda t: f"{t:%I:%M %p,%Y-%m-%d}"),
    "midnight and time": ("Date,Time", lambda t: f"{t:%Y-%m-%d} 00:00:00,{t:%H:%M}"),
    "hours from 0": ("Date,Hour", lambda t: f"{t:%Y-%m-%d},{t.hour}"),
    "hours from 1": ("Date,Hr_End", lambda t: f"{t:%Y-%m-%d},{t.hour + 1}"),
    "hours labelled": ("Date,Hour", lambda t: f"{t:%Y-%m-%d},HE{t.hour + 1:02}"),
    "packed date and hour": ("Data,Godz.", lambda t: f"{t:%Y%m%d},{t.hour + 1}"),
    "merged dates": ("Date,Time", lambda t: f"{t:%F}" * (t.hour == 0) + f",{t:%R}"),
    "AM and PM apart": ("Date,Time,Half", lambda t: f"{t:%F,%I:%M,%p}"),
    "hhmm": ("date,time", lambda t: f"{t:%Y%m%d},{t.hour * 100}"),
    "parts": ("Year,Month,Day,Hour,Minute", lambda t: f"{t:%Y,%m,%d,%H,%M}"),
    "24:00": ("time", lambda t: f"{t:%Y-%m-%d} {t.hour + 1:02}:00"),
    "day that ends at 00:00": ("date,time", lambda t: f"{t:%Y-%m-%d},{t + HOUR:%H:%M}"),
    "named end": ("Interval End", lambda t: f"{t + HOUR}"),
    "last second": ("time", lambda t: f"{t:%Y-%m-%d %H}:59:59"),
    "range": ("MTU", lambda t: f"{t:%d.%m.%Y %H:%M} - {t + HOUR:%d.%m.%Y %H:%M}"),
    "short range": ("time", lambda t: f"{t:%Y-%m-%d %H:%M}-{t + HOUR:%H:%M}"),
    "iso range": ("time", lambda t: f"{t.isoformat()}/{(t + HOUR).isoformat()}"),
    "date and range": ("Date,Hours", lambda t: f"{t:%d-%m-%Y,%H} - {t + HOUR:%H}"),
    "end and start": ("To,From", lambda t: f"{t + HOUR},{t}"),
    "date, start, end": ("DATE,START TIME,END TIME", lambda t: f"{t:%Y-%m-%d,%H:00,%H:59}"),
    "beside an export time": ("Updated,When", lambda t: f"{t + 50 * HOUR},{t}"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_time_in_one_column_or_several(layout):
    header, write = LAYOUTS[layout]
    check(text(f"{header},x", TRUTH, lambda t, v: f"{write(t)},{v}"), TRUTH)


@pytest.mark.parametrize("scale", [1, 10**3, 10**6, 10**9])
def test_epoch_numbers_are_utc(scale):
    truth = TRUTH.tz_localize("UTC")
    check(text("timestamp,x", truth, lambda t, v: f"{int(t.timestamp()) * scale},{v}"), truth)


def test_time_columns_by_name():
    data = text("a,b,c,x", TRUTH, lambda t, v: f"{t},{t + HOUR * (t.hour + 1)},{t:%Y-%m-%d},{v}")
    refused(data, '"a" and "b" could each be the time')
    check(data, TRUTH, time_column="A")
    data = text("when,nr,x", TRUTH, lambda t, v: f"{t:%Y-%m-%d},{t.hour + 1},{v}")
    check(data, TRUTH, time_column="when,nr")


def test_one_ambiguous_day_asks_for_the_order():
    truth = series("2024-04-03", 24)
    data = plain(truth, stamp="%d/%m/%Y %H:%M")
    refused(data, 'line 2: "03/04/2024 00:00" could be 3 April or 4 March. Pass --date-order')
    check(data, truth, date_order="day-first")
    check(data, series("2024-03-04", 24), date_order="month-first")


def test_orders_are_never_mixed_cell_by_cell():
    truth = series("2024-03-13", 96)
    mixed = plain(truth[:48], stamp="%d/%m/%Y %H:%M") + plain(truth[48:], "", "%m/%d/%Y %H:%M")
    refused(mixed, "is not a date and time")


@pytest.mark.parametrize("rows", [200, 21_000])
@pytest.mark.parametrize("suffix", ["", "Z"])
def test_long_and_short_iso_files_agree_on_faults(rows, suffix):
    truth = series(periods=rows, freq="min", tz="UTC" if suffix else None)
    stamps = truth.index.tz_localize(None).to_numpy("M8[m]").astype(str)
    lines = [f"{stamp}{suffix},{value}" for stamp, value in zip(stamps, truth, strict=True)]
    check(["\n".join(part).encode() for part in (lines[:-9], lines[-9:])], truth)
    lines[100], lines[101] = "2024-02-30T00:00,5", lines[101] + " or so"
    with pytest.warns(SpancastWarning) as caught:
        check("\n".join(lines).encode(), truth.drop(truth.index[100:102]))
    assert [str(one.message)[-11:] for one in caught] == ["(line 101).", "(line 102)."]


def test_moments():
    madrid = "Europe/Madrid"
    assert parse_moment("2024-07-01", madrid, "--issued").isoformat() == "2024-07-01T00:00:00+02:00"
    assert parse_moment("2024-07-01T10:00Z", madrid, "--issued").hour == 12
    assert parse_moment(datetime.date(2024, 7, 1), None, "--issued") == pd.Timestamp("2024-07-01")
    for moment, zone, message in [
        ("03/04/2024", None, "year first"),
        ("", None, "year first"),
        ("2024-13-01", None, "year first"),
        ("2024-07-01T10:00+02:00", None, "no zone"),
        ("2024-10-27T02:30", madrid, "twice"),
    ]:
        with pytest.raises(InputError, match=f"issued=.*{message}"):
            parse_moment(moment, zone, "--issued")


@pytest.mark.parametrize("name", ["UTC", "UTC+10:00", "UTC-03:30", "Europe/Madrid"])
def test_zone_names_round_trip(name):
    assert zone_name(zone_of(name)) == name
