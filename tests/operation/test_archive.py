import generated
import pandas as pd
import pytest
from saved_sites import without_audit

import spancast as sc
from spancast.operation import archive
from spancast.operation.update import forecast_csv
from spancast.options import ReadOptions
from spancast.readings.forecasts import Forecasts
from spancast.storage.tables import csv_text

HEADER = "issued,time,median,source\n"


def table(hour, value=1.0, zone="", header=HEADER):
    stamps = [
        (pd.Timestamp("2024-01-01") + pd.Timedelta(hours=hour + k)).isoformat() for k in (0, 1)
    ]
    return (header + "".join(f"{stamps[0]}{zone},{t}{zone},{value},m\n" for t in stamps)).encode()


def joined(*tables):
    return HEADER.encode() + b"".join(one.partition(b"\n")[2] for one in tables)


@pytest.fixture
def keep(tmp_path):
    def keep(*tables):
        for one in tables:
            archive.keep(tmp_path / "site.spancast", one)
        return {path.name: without_audit(path) for path in tmp_path.iterdir()}

    return keep


def test_a_repeat_adds_nothing_in_whatever_order(keep):
    files = keep(*map(table, [0, 0, 5, 1, 5, 0, 1]))
    assert files == {"site.archive.csv": joined(table(0), table(5), table(1))}


def test_an_old_issue_is_found_however_far_back(keep, monkeypatch):
    monkeypatch.setattr(archive, "_RECENT_BYTES", 300)
    before = keep(*map(table, range(20)))
    assert keep(table(0)) == before


def test_a_changed_forecast_is_kept_apart_once(keep):
    files = keep(table(0), table(0, 2.0), table(0, 2.0), table(1), table(0, 3.0))
    assert files["site.archive.csv"] == joined(table(0), table(1))
    assert files["site.revisions.csv"] == joined(table(0, 2.0), table(0, 3.0))


def test_other_columns_or_stamps_start_another_file(keep):
    renamed, zoned = table(1, header=HEADER.replace("median", "q0.5")), table(2, zone="+01:00")
    assert keep(table(0), renamed, zoned, table(3)) == {
        "site.archive.csv": joined(table(0), table(3)),
        "site.archive.2.csv": renamed,
        "site.archive.3.csv": zoned,
    }


def test_a_forecast_cut_by_a_power_failure_is_completed(keep, tmp_path):
    path = tmp_path / "site.archive.csv"
    keep(table(0))
    first, expected = path.stat().st_size, keep(table(1))
    whole = path.read_bytes()
    for length in range(first, len(whole)):
        path.write_bytes(whole[:length])
        assert keep(table(1)) == expected == {path.name: joined(table(0), table(1))}


def test_a_large_archive_is_packed_and_still_read_whole(keep, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "_PACKED_FROM_BYTES", 2000)
    files = keep(*map(table, range(40)), table(39), table(0, 2.0))
    packs = list(tmp_path.glob("site.archive.from-*.csv.gz"))
    assert len(packs) > 1 and all(path.stat().st_size < 500 for path in packs)
    assert files["site.revisions.csv"] == table(0, 2.0)
    rows = Forecasts.read(tmp_path / "site.archive.csv", "", ReadOptions(tz="UTC")).rows
    assert len(rows["time"]) == 80 and len(set(rows["issued"])) == 40
    assert set(rows) == {"time", "issued", "median"}


def test_a_full_disk_leaves_no_part_of_a_forecast(keep, monkeypatch):
    before = keep(table(0))

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(archive.os, "fsync", full)
    with pytest.raises(OSError):
        keep(table(1))
    assert keep() == before


@pytest.mark.parametrize("zone", [None, "America/St_Johns"])
def test_the_quick_csv_is_the_tables_own(zone):
    readings = generated.town_load(31, start="2024-02-08", tz=zone)[["load"]][:-3]
    model = sc.LoadForecaster(quantiles=0.25, threshold=900, imbalance_costs="1,3").fit(readings)
    forecast = model.predict(readings.index[-1] + pd.Timedelta("5h"))
    assert forecast.stale and forecast_csv(
        forecast.rows, model.site.history.clock, forecast.sources
    ).decode() == "".join(csv_text(forecast.to_frame()))


def test_a_forecast_that_returns_to_an_earlier_version_is_the_last_revision(keep):
    versions = [table(0, value) for value in (2.0, 1.0, 2.0)]
    assert keep(table(0), *versions, versions[-1])["site.revisions.csv"] == joined(*versions)
