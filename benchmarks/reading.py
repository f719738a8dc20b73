"""Reading files, against `pandas.read_csv` with date parsing."""

import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks._measure import Row, cpu_seconds
from spancast.readings.reader import as_readings, read

ROWS = 1_000_000


def _series(rows: int, zone: str | None = None) -> pd.Series:
    stamps = pd.date_range("2015-01-01", periods=rows, freq="min", tz=zone, name="time")
    return pd.Series(np.random.default_rng(0).uniform(0, 5000, rows).round(2), stamps, name="power")


def _write_clean(path: Path, rows: int) -> None:
    power = _series(rows)
    stamps = np.datetime_as_string(power.index.to_numpy(), "s").tolist()
    path.write_text("time,power\n" + "".join(map("{},{}\n".format, stamps, power.tolist())))


def _write_messy(path: Path, rows: int) -> None:
    """Titles, a footer, day-first local time, 1.234,5, missing marks and repeated rows."""
    power = _series(rows, "Europe/Berlin")
    stamps = np.datetime_as_string(power.index.tz_localize(None).to_numpy(), "m").tolist()
    swap = str.maketrans(",.", ".,")
    cells = [f"{value:,.2f}".translate(swap) for value in power.tolist()]
    cells[::997] = ["n/e"] * len(cells[::997])
    lines = [f"{t[8:10]}.{t[5:7]}.{t[:4]} {t[11:]};{c}" for t, c in zip(stamps, cells, strict=True)]
    lines[5000:5000] = lines[4000:5000]
    text = "\r\n".join(["Windpark Süd", "", "Zeit;Leistung [kW]", *lines, "Ohne Gewähr"])
    path.write_bytes(text.encode("cp1252"))


def _pandas_messy(path: Path) -> pd.DataFrame:
    """Told the layout, the encoding and the format; it resolves no zone and no duplicate."""
    return pd.read_csv(
        path,
        sep=";",
        skiprows=2,
        nrows=ROWS + 1000,
        encoding="cp1252",
        decimal=",",
        thousands=".",
        na_values=["n/e"],
        parse_dates=["Zeit"],
        date_format="%d.%m.%Y %H:%M",
    )


def _against(work: str, ours: float, peer: float, most: float, name: str = "pandas") -> Row:
    ratio = ours / peer
    return Row(
        work, f"{ours:.3f} s ({ratio:.2f}x)", f"{name} {peer:.3f} s", f"{most}x", ratio <= most
    )


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        clean, tenth, messy, small = (Path(folder) / f"{name}.csv" for name in "abcd")
        _write_clean(clean, ROWS)
        _write_clean(tenth, ROWS // 10)
        _write_clean(small, 12)
        _write_messy(messy, ROWS)
        ours = cpu_seconds(lambda: read(clean), 7)
        peer = cpu_seconds(lambda: pd.read_csv(clean, parse_dates=["time"]), 7)
        yield _against("read a clean million rows", ours, peer, 1.5)
        yield _against(
            "ten times the rows", ours, cpu_seconds(lambda: read(tenth), 7), 12, "a tenth"
        )
        ours = cpu_seconds(lambda: read(messy, tz="Europe/Berlin"), 3)
        peer = cpu_seconds(lambda: _pandas_messy(messy), 3)
        yield _against("read a messy million rows", ours, peer, 4)
        yield Row("read a file of 12 rows", f"{cpu_seconds(lambda: read(small), 50) * 1e3:.2f} ms")
    power = _series(112, "Europe/Berlin")
    site, latest = read(power[:100]), power[100:]
    spent = cpu_seconds(lambda: as_readings(latest, site.options, like=site.habits), 200)
    yield Row("take a Series of 12 new readings", f"{spent * 1e3:.2f} ms")
