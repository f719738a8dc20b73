"""NEM12, the Australian market's format for meter data, as a table with a column a channel."""

import csv
import re

import numpy as np
import pandas as pd

from spancast.arrays import HOUR
from spancast.errors import InputError
from spancast.readings.cells import units
from spancast.readings.cells.shapes import as_cells
from spancast.readings.log import Log
from spancast.readings.sources import limits
from spancast.readings.table.raw import Table

_START = re.compile(rb'(?m)^[ "]*(?:100[ "]*([,;\t])[ "]*NEM1([23])|200(,)\w{10},\w*,\w*,[A-Z]\w,)')
_DAY_RECORD = re.compile(r'[ "]*300[ "]*[,;\t]')
_MARKET_ZONE, _MARKET_OFFSET = "UTC+10:00", 10 * HOUR
_RECORDS = ("200", "300", "400", "900")
_NO_DATA = "N"


def is_nem(data: bytes) -> bool:
    """Whether a file begins as the Australian market's NEM12 or NEM13 files do."""
    return bool(_START.search(data, 0, 1000))


def parse(data: bytes, name: str) -> Table:
    """The intervals of a NEM12 file as nemreader parses them, in a row for each meter and time."""
    from nemreader.nem_reader import parse_nem12_rows

    start = _START.search(data)
    assert start
    if start[2] == b"3":
        raise InputError(f"{name} is NEM13, which has no intervals. Ask for NEM12.")
    lines, separator = data.decode(errors="replace").splitlines(), start[1] or start[3]
    limits.check_size(name, data.count(separator), 1, limits.MAX_SHEET_CELLS)
    # Titles become blank rows, which keeps the lines' numbers. A spreadsheet may write 0,25.
    records = (
        [cell.strip().replace(",", ".") for cell in row]
        if row and row[0].strip() in _RECORDS
        else []
        for row in csv.reader(lines, delimiter=separator.decode(), skipinitialspace=True)
    )
    try:
        meters = parse_nem12_rows(records).readings
    except (ValueError, AttributeError, ArithmeticError, csv.Error) as fault:
        line = re.search(r"line \d+", str(fault))
        place = f"{name}, {line[0]}" if line else name
        raise InputError(f"{place}: this NEM12 record is broken. Download it again.") from None
    rows = pd.DataFrame(
        [
            (nmi, one.t_start, channel, one.read_value, one.uom, one.quality_method)
            for nmi, channels in meters.items()
            for channel, readings in channels.items()
            for one in readings
        ],
        columns=["NMI", "time", "channel", "value", "unit", "quality"],
    )
    if rows.empty:
        raise InputError(f"{name} is NEM12, and has no whole day of readings. Download it again.")
    log = Log([name], "interval")
    days = np.count_nonzero(rows["time"] == rows["time"].dt.normalize())
    if short := sum(bool(_DAY_RECORD.match(line)) for line in lines) - days:
        log.note(f"days with too few intervals were left out: {short:,}", lossy=True)
    return _by_channel(rows, log)


def _by_channel(rows: pd.DataFrame, log: Log) -> Table:
    """Rows of single values as a table with a column for each channel, and stamps in UTC."""
    stated = rows.groupby("channel")["unit"].unique()
    units_of = {str(channel): set(map(units.canonical, found)) for channel, found in stated.items()}
    for channel, found in units_of.items():
        if len(found) > 1:
            mixed = " and ".join(sorted(found))
            raise InputError(f"{log.name}: channel {channel} mixes {mixed}. Export one unit.")
    rows["value"] = rows["value"].astype(float).mask(rows["quality"] == _NO_DATA)
    # A day that is sent again is a revision.
    latest = rows.drop_duplicates(["NMI", "time", "channel"], keep="last")
    wide = latest.pivot(index=["NMI", "time"], columns="channel", values="value").reset_index()
    starts = wide["time"].to_numpy("M8[s]") - np.timedelta64(_MARKET_OFFSET, "s")
    return Table(
        log,
        ["NMI", "time", *units_of],
        [as_cells(wide["NMI"]), starts] + [wide[channel].to_numpy(float) for channel in units_of],
        np.arange(1, len(wide) + 1),
        {channel: found.pop() for channel, found in units_of.items()},
        {"time": _MARKET_ZONE},
    )
