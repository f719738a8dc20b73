"""Files as meter operators and portals write them."""

import numpy as np
import pandas as pd
import pytest
from intakes import Site
from reading_files import assert_holds, check, notes, plain, refused, series, text

from spancast.errors import SpancastWarning
from spancast.options import ReadOptions
from spancast.readings import summary
from spancast.readings.reader import as_readings, read

TRUTH = series(periods=96)
DETAILS = "Details;;\n;;\nMeter;PT0004;\nFrom;2024-01-10;\nTo;2024-01-14;\n;;\n"


def next_file(source, earlier):
    return as_readings(source, earlier.options, like=earlier.habits)


@pytest.mark.parametrize("freq", ["10min", "15min", "h"])
def test_whole_days_from_one_step_past_midnight_name_ends(freq):
    step = pd.Timedelta(pd.tseries.frequencies.to_offset(freq))
    truth = series(periods=pd.Timedelta("2D") // step, freq=freq)
    late = truth.shift(freq=step)
    with pytest.warns(SpancastWarning, match="taken for the end"):
        first = check(plain(late), truth)
    assert_holds(next_file(plain(late[-1:]), first), truth[-1:])
    check(plain(late), late, stamps="start")
    check(plain(late, "Start time,power"), late)
    check(plain(late[:-1]), late[:-1])
    assert_holds(next_file(plain(late), read(plain(truth))), late)


def test_a_block_of_details_is_never_the_table():
    def export(truth):
        return text(DETAILS + "Date;Time;Load", truth, lambda t, v: f"{t:%Y-%m-%d;%H:%M};{v}")

    first = check(export(TRUTH[:3]), TRUTH[:3], column="3")
    assert_holds(next_file(export(TRUTH[3:4]), first), TRUTH[3:4])


@pytest.mark.parametrize(
    ("header", "label", "where"),
    [
        ("time,value,Eenheid", ",kWh", ()),
        ("time,value,x", ",KWH", ()),
        ("time,value,type", ",Active Import (kWh)", ()),
        ("time,value,type", ",import_kwh", "type=import_kwh"),
        ("Consumption in kWh\ntime,value", "", ()),
        ("Installed (MW),5\nUsage [kWh] for January\ntime,value", "", ()),
        ("Eenheid: kWh\ntime,value", "", ()),
    ],
)
def test_a_unit_is_found_wherever_it_is_stated(header, label, where):
    truth = series(freq="15min")
    source = text(header, truth, lambda t, v: f"{t},{v}{label}")
    assert check(source, truth * 4, where=where).unit == "kW"


def test_what_only_looks_like_the_unit_is_not_taken():
    for header, label in [
        ("time,value,site", ",Hill 12 MW"),
        ("time,value,wind from", ",W"),
        ("Total (kWh),1200\ntime,value", ""),
    ]:
        source = text(header, TRUTH, lambda t, v, label=label: f"{t},{v}{label}")
        assert check(source, TRUTH).unit is None
    mixed = text("time,value,unit", TRUTH, lambda t, v: f"{t},{v},{'kW' if t.day < 12 else 'MW'}")
    refused(mixed, "has MW and kW")


def test_a_site_without_a_unit_stays_on_its_scale():
    truth = series(freq="15min")
    later = text("time,power,Eenheid", truth, lambda t, v: f"{t},{v},kWh")
    assert_holds(next_file(later, read(plain(truth))), truth)


def test_nyiso_labels_power_as_energy():
    truth = series(freq="5min", tz="America/New_York")
    header = "Time Stamp,Time Zone,Fuel Category,Gen MWh"
    source = text(header, truth, lambda t, v: f"{t:%m/%d/%Y %H:%M},EST,Wind,{v}")
    assert_holds(next_file(source, check(source, truth)), truth)


def test_where_takes_several_values_of_a_key():
    def tariff(stamp):
        return ("Day", "Night") if 7 <= stamp.hour < 22 else ("Night", "Day")

    header, both = "time,register,site,power", ["register=Day", "Register=Night"]
    one = text(header, TRUTH, lambda t, v: f"{t},{tariff(t)[0]},A,{v}\n{t},Export,B,1")
    first = check(one, TRUTH, where=both)
    idle = text(header, TRUTH, lambda t, v: f"{t},{tariff(t)[1]},A,0\n{t},{tariff(t)[0]},A,{v}")
    check(idle, TRUTH, where=both)
    night = text(header, TRUTH[:2], lambda t, v: f"{t},Night,A,{v}")
    assert_holds(next_file(night, first), TRUTH[:2])
    refused(one, "no row has register=Nite", where=["register=Day", "register=Nite"])
    refused(one, "no one row has", where=["register=Day", "site=B"])
    refused(one, "has other values", where=["register=Day", "register=Export"])


def test_inspect_says_which_end_numbered_hours_name():
    source = text("Date,Hour Ending,load", TRUTH, lambda t, v: f"{t:%Y-%m-%d},{t.hour + 1},{v}")
    assert summary.understood(check(source, TRUTH))["stamps"].endswith("a reading's end")


def nem12(truth, nmi="4102000001", channel="E1", quality="A"):
    days = (
        f"300,{day:%Y%m%d},{','.join(map(str, values))},{quality},,,,"
        for day, values in truth.groupby(truth.index.date)
    )
    return "\n".join([f"200,{nmi},E1B1,1,{channel},N1,M1,KWH,30,", *days, ""])


def test_nem12():
    truth = series(periods=144, freq="30min", tz="Etc/GMT-10")

    def file(*blocks):
        return f"100,NEM12,202401140900,MDP,RET\n{''.join(blocks)}900\n".encode()

    assert check(file(nem12(truth)), truth * 2).unit == "kW"
    two = file(nem12(truth), nem12(truth / 2, channel="B1"))
    refused(two, 'one of "B1", "E1"')
    check(two, truth, column="B1")
    meters = file(nem12(truth), nem12(truth / 2, nmi="4102000002"))
    refused(meters, "--where .NMI=4102000001")
    check(meters, truth, where="NMI=4102000002")
    revised = file(nem12(truth / 2), nem12(truth[:96]), nem12(0 * truth[96:], quality="N"))
    check(revised, truth[:96] * 2)
    with pytest.warns(SpancastWarning, match="too few intervals"):
        check(file(nem12(truth[:120])), truth[:96] * 2)
    refused(file("300,20240110,1\n"), "NEM12 record is broken")
    refused(b"100,NEM13,202401140900,MDP,RET\n900\n", "NEM13")


def totals(energy, start=15_000.0):
    stamps = energy.index.append(energy.index[-1:] + energy.index.freq)
    return pd.Series(start + np.append(0, energy.cumsum()), stamps)


METER = "time,Meter (kWh)"


def test_a_running_total_is_read_by_its_differences():
    quarters = series(periods=200, freq="15min")
    assert "running total" in notes(check(plain(totals(quarters), METER), quarters * 4))
    check(plain(totals(quarters), "time,meter reading"), quarters * 4)
    check(plain(totals(quarters), METER), quarters * 4, stamps="end")
    check(plain(totals(TRUTH), "time,power (kW)"), totals(TRUTH))
    daily = 100 + 50 * np.sin(np.arange(96) * np.pi / 12)
    check(plain(pd.Series(daily, TRUTH.index), METER), pd.Series(daily, TRUTH.index))


def test_roll_overs_resets_dropouts_and_gaps():
    check(plain(totals(TRUTH, 9_900_000) % 10**7, METER), TRUTH)
    check(plain(totals(TRUTH, 2**32 - 10**5) % 2**32, METER), TRUTH)
    today = TRUTH.groupby(TRUTH.index.date).cumsum().shift(freq="h")
    check(plain(today, METER), TRUTH[1:], stamps="start")
    for jump in (-5_100_000, 10**8):
        swapped = totals(TRUTH, 5_000_000)
        swapped.iloc[50:] += jump
        check(plain(swapped, METER), TRUTH.drop(TRUTH.index[49]))
    dropped = totals(TRUTH, 5_000_000)
    dropped.iloc[50:53] = 0
    check(plain(dropped, METER), TRUTH.drop(TRUTH.index[49:53]))
    check(plain(dropped[dropped > 0], METER), TRUTH.drop(TRUTH.index[49:53]))


@pytest.mark.parametrize("stamps", ["start", "end"])
def test_a_running_total_goes_on_across_updates_of_one_row(stamps):
    meter = totals(TRUTH, 9_800_000) % 10**7
    readings = as_readings(plain(meter[:48], METER), ReadOptions(stamps=stamps))
    for at in range(48, len(meter)):
        readings = next_file(plain(meter[at : at + 1], METER), readings)
        assert_holds(readings, TRUTH[at - 1 : at])
    habits = readings.habits
    assert next_file(plain(meter[-1:], METER), readings).habits == habits
    assert next_file(plain(meter[:5], METER), readings).habits == habits
    with pytest.raises(ValueError, match="rise and fall"):
        next_file(plain(TRUTH, METER), readings)


def test_a_last_line_that_was_cut_short_is_left_out():
    wide = text("time,power,wind", TRUTH, lambda t, v: f"{t},{v},7.5")
    padded = text("time,power", TRUTH, lambda t, v: f"{t},{v:.3f}")
    stamp_last = text("power,time", TRUTH, lambda t, v: f"{v},{t}")
    for source in (wide[:-9], padded[:-7], stamp_last[:-11]):
        with pytest.warns(SpancastWarning, match="cut short"):
            check(source, TRUTH[:-1])
    for source in (wide, padded, stamp_last):
        check(source[:-1], TRUTH)


def test_a_number_that_may_be_cut_gives_way_to_the_whole_one():
    whole = b"time,power (kWh)\n2024-01-10 00:00,100\n2024-01-10 00:30,1234.5\n"
    for sources in ([whole, whole[:-5]], [whole[:-5], whole]):
        assert read(sources, duplicates="last").table.iloc[-1, 0] == 2469
    for known, kept in ((b"1234.5", 2469), (b"1334.5", 24)):
        site = Site(whole.replace(b"1234.5", known), kind="load")
        site.take(whole[:-5])
        assert site.history.values[-1] == kept
    assert read(whole).unfinished is None
