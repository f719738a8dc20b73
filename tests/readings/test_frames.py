"""Frames of other libraries, and layouts that their users write."""

import gzip
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import spancast as sc
from spancast.errors import InputError
from spancast.readings.sources import limits
from spancast.readings.table import frames

TIMES = pd.date_range("2024-10-26", periods=72, freq="h", tz="Europe/Madrid", unit="us")
LONG = pd.DataFrame({"unique_id": "a", "ds": TIMES, "y": np.arange(72.0), "load": 5.0})
LONG.loc[3, "y"] = np.nan
LIBRARIES = {
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
}


def values(readings):
    return readings.table[readings.column]


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("zone", ["Europe/Madrid", "UTC", None])
def test_another_library_reads_as_pandas_does(library, zone):
    table = LONG.assign(ds=TIMES.tz_convert(zone))
    found = sc.read(LIBRARIES[library](table))
    assert found.column == "y"
    assert list(found.table.index) == list(table.ds) and str(found.table.index.tz) == str(zone)
    np.testing.assert_array_equal(values(found), table.y)


def test_decimals_categories_and_lists_of_frames():
    table = pl.from_pandas(LONG[4:]).with_columns(
        pl.Series("y", [Decimal(at) / 4 for at in range(68)]),
        pl.col("unique_id").cast(pl.Categorical),
    )
    found = sc.read([table[:30], table[30:]], where="unique_id=a")
    assert values(found).tolist() == [at / 4 for at in range(68)]


def test_long_codes_of_meters_stay_apart():
    codes = [871687140000000001, 871687140000000002]
    table = pd.concat([LONG.assign(unique_id=code, y=code % 10) for code in codes])
    for source in (table, table.to_csv(index=False).encode()):
        assert set(values(sc.read(source, where={"unique_id": codes[1]}))) == {2}


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("zone", ["Europe/Madrid", "UTC+10:00", "UTC+05:30", None])
def test_results_come_back_in_the_library_given(library, zone):
    table = LONG.assign(ds=TIMES.tz_convert(zone).as_unit("s"))
    back = frames.like(table, LIBRARIES[library](LONG))
    assert isinstance(back, pa.Table if library == "arrow" else pl.DataFrame)
    again = back.to_pandas()
    assert (again.ds == table.ds).all() and again.unique_id.tolist() == ["a"] * 72
    np.testing.assert_array_equal(again.y, table.y)
    assert pl.DataFrame(back)["y"].null_count() == 1


def history_of(states, entity="sensor.pv_power"):
    stamps = states.index.strftime("%Y-%m-%dT%H:%M:%S.000Z")
    rows = pd.DataFrame({"entity_id": entity, "state": states.to_numpy(), "last_changed": stamps})
    return rows.to_csv(index=False, na_rep="unavailable").encode()


def changes(count=900):
    rng = np.random.default_rng(0)
    seconds = np.cumsum(rng.choice([7, 40, 170, 4000], count, p=[0.3, 0.4, 0.27, 0.03]))
    return pd.Series(rng.uniform(0, 5000, count).round(), pd.to_datetime(seconds + 17e8, unit="s"))


def test_a_log_of_changes_gives_time_weighted_means():
    states = changes()
    states.iloc[200] = np.nan
    each_second = states.resample("s").ffill()[:-1].resample("5min")
    expected = each_second.mean().where(each_second.count() == 300).tz_localize("UTC")
    found = values(sc.read(history_of(states)))
    assert found.index.equals(expected.index.as_unit("s")) and 2 < found.isna().sum() < 30
    np.testing.assert_allclose(found, expected)


def test_a_log_of_a_meters_total_gives_power():
    totals = (changes() / 1e4).cumsum()
    expected = totals.resample("5min").ffill().diff().shift(-1).dropna() * 12
    found = values(sc.read(history_of(totals, "sensor.grid_import"), unit="kWh"))
    np.testing.assert_allclose(found.dropna(), expected, atol=1e-9)


def test_a_log_of_two_sensors_is_not_mixed():
    other = history_of(changes().shift(1, "s"), "sensor.grid").partition(b"\n")[2]
    with pytest.raises(InputError, match="several sensors"):
        sc.read(history_of(changes()) + other)
    found = sc.read(history_of(changes()) + other, where="entity_id=sensor.pv_power")
    assert found.table.equals(sc.read(history_of(changes())).table)


@pytest.mark.parametrize("as_file", [True, False])
@pytest.mark.parametrize("kinds", [2, 3])
def test_the_two_header_rows_of_entsoe_py(as_file, kinds):
    header = [("Solar", "Actual Aggregated"), ("Solar", "Actual Consumption")]
    header = [*header, ("Wind Onshore", "Actual Aggregated")][:kinds]
    table = pd.DataFrame([[1.0, 2, 3][:kinds]] * 72, TIMES, pd.MultiIndex.from_tuples(header))
    source = table.to_csv().encode() if as_file else table
    for name, value in [("Solar", 1), ("Solar Actual Consumption", 2), ("Wind Onshore", 3)][:kinds]:
        found = sc.read(source, column=name)
        assert set(values(found)) == {value} and found.unit == "MW"


@pytest.mark.parametrize(
    ("title", "name", "unit", "value"),
    [
        ("", "consumptionKwh", "kW", 8),
        ("", "consumptionkwh", "kW", 8),
        ("", "LOADMW", "MW", 2),
        ("", "energyWh", "W", 8),
        ("", "activePowerKW", "kW", 2),
        ("", "Выработка, МВт·ч", "MW", 8),
        ("", "负荷(万千瓦)", "MW", 20),
        ("単位[MW平均]\n", "需要", "MW", 2),
        ("数据单位：兆瓦\n", "负荷", "MW", 2),  # noqa: RUF001
        ("(단위: kWh)\n", "부하", "kW", 8),
        ("Нагрузка (кВт)\n", "значение", "kW", 2),
        ("設備容量(MW)\n", "需要", None, 2),
    ],
)
def test_units_in_camel_case_and_other_scripts(title, name, unit, value):
    rows = "".join(f"2024-05-01 10:{minute:02};2\n" for minute in range(0, 60, 15))
    found = sc.read(f"{title}time;{name}\n{rows}".encode())
    assert (found.unit, set(values(found))) == (unit, {value})


def test_a_lowered_limit_applies_after_unpacking():
    packed = io.BytesIO()
    pd.DataFrame({"time": TIMES[0], "load": np.zeros(200_000)}).to_parquet(packed)
    for data in (gzip.compress(b"2024-05-01 10:00,1\n" * 60_000), packed.getvalue()):
        assert len(data) < 20_000
        with limits.lowered_to(10**6), pytest.raises(limits.TooLarge):
            sc.read(data)
