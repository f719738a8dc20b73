import pandas as pd
import pytest
from reading_files import check, plain, refused, series, text

import spancast as sc

HOUR = pd.Timedelta("1h")
CHANGES = [
    *[(zone, day) for zone in ("Europe/Berlin", "Europe/Dublin") for day in ("03-30", "10-26")],
    *[("America/Chicago", day) for day in ("03-09", "11-02")],
    *[("Australia/Adelaide", day) for day in ("04-06", "10-05")],
]


def around(zone, day, freq="h"):
    """Three whole days, with a change of the clocks on the second."""
    start = pd.Timestamp(f"2024-{day}")
    truth = series(
        start,
        4 * pd.Timedelta("1D") // pd.Timedelta(pd.tseries.frequencies.to_offset(freq)),
        freq,
        zone,
    )
    return truth[truth.index.tz_localize(None) < start + pd.Timedelta("3D")]


def wall(stamp):
    return stamp.tz_localize(None)


def elapsed(stamp, length):
    return (stamp - stamp.normalize()) // pd.Timedelta(length) + 1


@pytest.mark.parametrize(("zone", "day"), CHANGES)
@pytest.mark.parametrize("freq", ["1h", "15min"])
def test_clock_changes_resolve_by_order(zone, day, freq):
    truth, step = around(zone, day, freq), pd.Timedelta(freq)
    by_clock = truth.iloc[truth.index.tz_localize(None).argsort(kind="stable")]
    overlapping = pd.concat([truth[: len(truth) * 2 // 3], truth[len(truth) // 4 :]])
    for rows in (truth, truth[::-1], by_clock, overlapping):
        check(plain(rows), truth, tz=zone)
    # An end is written either as the start plus the step, or as the clock then showed it.
    for end in (lambda t: wall(t) + step, lambda t: wall(t + step)):
        data = text("time,x", truth, lambda t, v, end=end: f"{end(t)},{v}")
        check(data, truth, tz=zone, stamps="end")


@pytest.mark.parametrize(("zone", "day"), CHANGES)
def test_numbered_hours_and_periods(zone, day):
    truth = around(zone, day)
    for number in (lambda t: elapsed(t, "1h"), lambda t: t.hour + 1, lambda t: t.hour):
        data = text("date,hour,x", truth, lambda t, v, n=number: f"{t:%Y-%m-%d},{n(t)},{v}")
        check(data, truth, tz=zone)
    for length in ("30min", "15min"):
        truth = around(zone, day, length)
        data = text("day,period,x", truth, lambda t, v, n=length: f"{t:%F},{elapsed(t, n)},{v}")
        check(data, truth, tz=zone)


@pytest.mark.parametrize(("zone", "day"), CHANGES)
def test_offsets_give_back_the_local_clock(zone, day):
    truth = around(zone, day)
    readings = check(plain(truth, stamp="%Y-%m-%dT%H:%M%z"), truth)
    assert list(readings.table.index.hour) == list(truth.index.hour)
    both = text("TimeUTC,Local,x", truth, lambda t, v: f"{wall(t.tz_convert('UTC'))},{wall(t)},{v}")
    assert list(check(both, truth).table.index.hour) == list(truth.index.hour)


def test_a_plain_clock_that_repeats_an_hour_asks_for_the_zone():
    autumn, spring = around("Europe/Berlin", "10-26"), around("Europe/Berlin", "03-30")
    refused(plain(autumn), "line 29: .* Pass --tz")
    refused(text("date,hour,x", autumn, lambda t, v: f"{t:%F},{elapsed(t, '1h')},{v}"), "--tz")
    check(plain(spring), spring.tz_localize(None))


def test_readings_in_a_skipped_hour_show_that_the_zone_is_wrong():
    truth = series("2024-03-30", tz="Etc/GMT-1")
    refused(plain(truth), r"line 28: .* --tz UTC\+01:00", tz="Europe/Berlin")
    check(plain(truth), truth, tz="UTC+1")


@pytest.mark.parametrize(
    ("header", "suffix", "zone"),
    [
        ("Time (UTC)", "", "UTC"),
        ("DatetimeUTC", "", "UTC"),
        ("time_gmt", "", "UTC"),
        ("Time (UTC+10)", "", "Etc/GMT-10"),
        ("Time [GMT-05:00]", "", "Etc/GMT+5"),
        ("Time (CET)", "", "Europe/Paris"),
        ("Time (EET/EEST)", "", "Europe/Athens"),
        ("Time (Asia/Kolkata)", "", "Asia/Kolkata"),
        ("Time EST", "", "Etc/GMT+5"),
        ("# Time zone: UTC\ntime", "", "UTC"),
        ("Timezone,America/Denver\ntime", "", "America/Denver"),
        ("time", " UTC", "UTC"),
        ("time", " PDT", "America/Los_Angeles"),
        ("time", " +05:30", "Asia/Kolkata"),
        ("time", "-07", "Etc/GMT+7"),
        ("time", " Europe/Rome", "Europe/Rome"),
        ("time,Time Zone", ",EDT", "America/New_York"),
        ("Date et heure", "", None),
        ("Zeit ist", "", None),
        ("Time West", "", None),
    ],
)
def test_zones_stated_in_headers_and_cells(header, suffix, zone):
    truth = series("2024-07-01", tz=zone)
    data = plain(truth, f"{header},x", f"%Y-%m-%d %H:%M{suffix}")
    check(data, truth)
    if zone:
        assert str(check(data, truth, tz="Asia/Tokyo").table.index.tz) == "Asia/Tokyo"


def test_a_clock_change_shows_whether_a_name_means_standard_time():
    for title, zone, day in [
        ("CET", "Etc/GMT-1", "03-30"),
        ("CET", "Etc/GMT-1", "10-26"),
        ("EST", "America/New_York", "03-09"),
        ("EST", "America/New_York", "11-02"),
    ]:
        check(plain(around(zone, day), f"Time ({title}),x"), around(zone, day))


def test_an_abbreviation_with_several_meanings_follows_the_site():
    truth = series(tz="Asia/Kolkata")
    refused(plain(truth, stamp="%F %R IST"), "--tz")
    check(plain(truth, stamp="%F %R IST"), truth, tz="Asia/Kolkata")
    truth = series(tz="Asia/Shanghai")
    check(plain(truth, "Time (CST),x"), truth, tz="Asia/Shanghai")


def utc(stamp):
    return stamp.tz_convert("UTC")


def german(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


def mtu(stamp):
    twice = stamp.month == 10 and stamp.day == 27 and stamp.hour == 2
    return f"{stamp:%d/%m/%Y %H:%M:%S}" + f" ({stamp:%Z})" * twice


PUBLISHED = {
    "ENTSO-E": (
        "Europe/Brussels",
        '"MTU (CET/CEST)","Area","Actual Total Load (MW)","Day-ahead Total Load Forecast (MW)"',
        lambda t, v: f'"{mtu(t)} - {mtu(t + HOUR)}","BZN|NL","{v}","1"',
    ),
    "SMARD": (
        "Europe/Berlin",
        "Datum von;Datum bis;Netzlast [MWh]",
        lambda t, v: f"{t:%d.%m.%Y %H:%M};{t + HOUR:%d.%m.%Y %H:%M};{german(v)}",
    ),
    "SMARD in English": (
        "Europe/Berlin",
        "Start date;End date;Load [MWh];Residual load [MWh]",
        lambda t, v: f"{t:%b %d, %Y %I:%M %p};{t + HOUR:%b %d, %Y %I:%M %p};{v:,.2f};-",
    ),
    "Energinet": (
        "Europe/Copenhagen",
        "HourUTC;HourDK;PriceArea;ConsumptionMWh",
        lambda t, v: f"{utc(t):%F %R};{t:%F %R};DK1;{german(v).replace('.', '')}",
    ),
    "Elia": (
        "Europe/Brussels",
        "Datetime;Resolution code;Total Load;Most recent forecast",
        lambda t, v: f"{t.isoformat()};PT60M;{v};1.5",
    ),
    "Fingrid": (
        "Europe/Helsinki",
        '"startTime";"endTime";"Electricity consumption"',
        lambda t, v: f'"{utc(t):%FT%T}.000Z";"{utc(t + HOUR):%FT%T}.000Z";{v}',
    ),
    "REE": (
        "Europe/Madrid",
        "id;name;geoid;geoname;value;datetime",
        lambda t, v: f"1293;Demanda real;;;{v};{t.isoformat()}",
    ),
    "Greenbyte": (
        "UTC",
        "# Exported at 2024-12-01 10:00:00\n#\n# Turbine: T1\n# Time zone: UTC\n#\n"
        '# Date and time,Wind speed (m/s),"Load, Minimum (kW)",Load (kW)',
        lambda t, v: f"{t:%F %T},NaN,0,{v}",
    ),
    "Campbell": (
        None,
        '"TOA5","Mast","CR1000","1234"\n"TIMESTAMP","RECORD","Load"\n"TS","RN","kW"\n"","","Avg"',
        lambda t, v: f'"{t:%F %T}",{t.day},{v}',
    ),
    "ERCOT": (
        "America/Chicago",
        "OperDay,HourEnding,Load,DSTFlag",
        lambda t, v: f"{t:%m/%d/%Y},{t.hour + 1:02}:00,{v},{'NY'[t.fold]}",
    ),
    "EIA-930": (
        "America/New_York",
        "Balancing Authority,Data Date,Hour Number,Local Time at End of Hour,"
        "UTC Time at End of Hour,Demand Forecast (MW),Demand (MW)",
        lambda t, v: (
            f"PJM,{t:%m/%d/%Y},{elapsed(t, '1h')},{t + HOUR:%m/%d/%Y %I:%M:%S %p},"
            f'{utc(t + HOUR):%m/%d/%Y %I:%M:%S %p},"1,000","{v:,}"'
        ),
    ),
    "IESO": (
        "Etc/GMT+5",
        "\\\\Hourly Demand Report,,,\n\\\\Created at 2025-01-31 07:30:13,,,\n"
        "Date,Hour,Demand,Ontario Demand",
        lambda t, v: f"{t:%F},{t.hour + 1},{v},1",
    ),
    "CAISO": (
        "America/Los_Angeles",
        "INTERVALSTARTTIME_GMT,INTERVALENDTIME_GMT,OPR_DT,OPR_HR,OPR_INTERVAL,TAC_AREA_NAME,LOAD",
        lambda t, v: (
            f"{utc(t):%FT%T}-00:00,{utc(t + HOUR):%FT%T}-00:00,{t:%F},{t.hour + 1},0,A,{v}"
        ),
    ),
}


@pytest.mark.parametrize("publisher", PUBLISHED)
def test_publishers_layouts_through_the_autumn_change(publisher):
    zone, header, row = PUBLISHED[publisher]
    truth = around(zone, "11-02" if "America" in str(zone) else "10-26")
    check(text(header, truth, row), truth)


def test_settlement_periods_are_elapsed_half_hours_in_britain():
    truth = around("Europe/London", "10-26", "30min")
    header = "SETTLEMENT_DATE,SETTLEMENT_PERIOD,ND"
    check(text(header, truth, lambda t, v: f"{t:%d-%b-%y},{elapsed(t, '30min')},{v}"), truth)


def test_values_that_only_pad_the_skipped_hour_are_left_out():
    truth = around("Europe/Berlin", "03-30")
    day = truth.tz_localize(None).asfreq("h")
    for padded in (day, day.fillna(0), day.ffill(), day.bfill(), day.interpolate()):
        check(plain(padded), truth, tz="Europe/Berlin")


@pytest.mark.parametrize(
    "text",
    [
        "time,power\n2024-10-27 01:00,1\n2024-10-27 2B:00,2\n2024-10-27 03:00,3\n",
        "time,DSTFlag,power\n2024-10-27 01:00,N,1\n2024-10-27 02:00,Y,2\n2024-10-27 03:00,N,3\n",
    ],
)
def test_a_mark_places_a_lone_reading_in_the_second_of_the_repeated_hours(text):
    found = sc.read(text.encode(), tz="Europe/Berlin").table.index.tz_convert("UTC")
    assert list(found.hour) == [23, 1, 2]


def test_minutes_in_a_column_of_their_own_may_run_from_0_or_up_to_60():
    starts = pd.date_range("2024-05-01", periods=96, freq="15min")
    for late in (0, 15):
        rows = [f"{at:%F},{at.hour},{at.minute + late},1" for at in starts]
        found = sc.read("\n".join(["date,hour,minute,power", *rows, ""]).encode())
        assert list(found.table.index) == list(starts)
