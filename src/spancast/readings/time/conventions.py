"""Which time zone a file's stamps are in, and whether they name a period's start or its end.

Options come first, then what the file states, then its publisher, then the site's earlier files.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from spancast.arrays import DAY, HOUR, MINUTE
from spancast.errors import InputError
from spancast.options import ReadOptions
from spancast.readings.cells.names import key
from spancast.readings.series import Habits
from spancast.readings.time.roles import names_a_start
from spancast.readings.time.wall_clock import Times


@dataclass(frozen=True)
class Publisher:
    """What a publisher leaves unsaid in its files.

    To add a publisher, add a row to `PUBLISHERS`.
    """

    name: str
    header: tuple[str, ...]
    """Each begins a column's name, whatever the case and spacing. After a * it ends one."""
    clock: str | None = None
    """The zone of stamps that state none."""
    stamps: str | None = None
    unit: str | None = None
    date_order: str | None = None
    decimal: str | None = None
    mislabels: bool = False
    """Whether `unit` overrules the one in the file."""
    logs_changes: bool = False
    """Whether a row is written only when the value changes, and so holds until the next row."""


_NEM, _BERLIN, _LONDON = "UTC+10:00", "Europe/Berlin", "Europe/London"
_CHICAGO, _NEW_YORK = "America/Chicago", "America/New_York"
_DMY, _MDY = "day-first", "month-first"
PUBLISHERS = (
    Publisher("AEMO", ("SETTLEMENTDATE", "TOTALDEMAND"), _NEM, "end", "MW", _DMY),
    Publisher("AEMO", ("SETTLEMENTDATE", "DUID"), _NEM, "end", "MW", _DMY),
    Publisher("AEMO", ("SETTLEMENTDATE", "REGIONID"), _NEM, "end", "MW", _DMY),
    Publisher("AEMO", ("INTERVAL_DATETIME", "REGIONID"), _NEM, "end", "MW", _DMY),
    Publisher("AEMO", ("INTERVAL_DATETIME", "DUID"), _NEM, "end", "MW", _DMY),
    Publisher("ENTSO-E", ("MTU", "Area"), date_order=_DMY),
    Publisher("ENTSO-E", ("Time", "Actual Total Load"), date_order=_DMY),
    Publisher("ENTSO-E", ("DateTime", "ResolutionCode", "MapCode"), "UTC", unit="MW"),
    Publisher("ENTSO-E", ("*Actual Aggregated",), unit="MW"),
    Publisher("Home Assistant", ("entity_id", "state", "last_changed"), logs_changes=True),
    Publisher("SMARD", ("Datum von", "Datum bis"), _BERLIN, None, None, _DMY, "comma"),
    Publisher("SMARD", ("Datum", "Anfang", "Ende"), _BERLIN, None, None, _DMY, "comma"),
    Publisher("SMARD", ("Datum", "Uhrzeit", "Gesamt (Netzlast)"), _BERLIN, decimal="comma"),
    Publisher("SMARD", ("Datum", "Uhrzeit", "Wind Onshore[MWh]"), _BERLIN, decimal="comma"),
    Publisher("SMARD", ("Start date", "End date", "Residual load [MWh]"), _BERLIN, decimal="point"),
    Publisher("SMARD", ("Start date", "End date", "Wind onshore [MWh]"), _BERLIN, decimal="point"),
    Publisher("NESO", ("SETTLEMENT_DATE", "SETTLEMENT_PERIOD", "TSD"), _LONDON, None, "MW", _DMY),
    Publisher("NESO or Elexon", ("SETTLEMENT_DATE", "SETTLEMENT_PERIOD"), _LONDON, date_order=_DMY),
    Publisher("ERCOT", ("Hour End", "COAST", "ERCOT"), _CHICAGO, "end", "MW", _MDY),
    Publisher("ERCOT", ("Hour End", "DSTFlag"), _CHICAGO, "end", "MW", _MDY),
    Publisher("ERCOT", ("Time (Hour-Ending)", "ERCOT"), _CHICAGO, "end", "MW", _MDY),
    Publisher("PJM", ("datetime_beginning_ept",), _NEW_YORK, None, "MW", _MDY),
    Publisher("NYISO", ("Time Stamp", "Name", "PTID"), _NEW_YORK, None, "MW", _MDY),
    Publisher("NYISO", ("Time Stamp", "Fuel Category"), _NEW_YORK, None, "MW", _MDY, None, True),
    Publisher("CAISO", ("INTERVALSTARTTIME_GMT", "OPR_DT"), "America/Los_Angeles", unit="MW"),
    Publisher("MISO", ("MarketDay", "HourEnding"), "UTC-05:00", "end", None, _MDY),
    Publisher("IESO", ("Date", "Hour", "Ontario Demand"), "UTC-05:00", "end", "MW"),
    Publisher("EIA-930", ("UTC Time at End of Hour",), date_order=_MDY),
    Publisher("Energinet", ("HourUTC", "HourDK"), "Europe/Copenhagen"),
    Publisher("Energinet", ("Minutes5UTC", "Minutes5DK"), "Europe/Copenhagen"),
    Publisher("RTE", ("Périmètre", "Nature", "Date", "Heure"), "Europe/Paris", unit="MW"),
)


@lru_cache(maxsize=64)
def recognise(names: tuple[str, ...]) -> Publisher | None:
    """The first publisher whose header these column names fit, if any."""
    keys = [key(name) for name in names]

    def is_there(part: str) -> bool:
        fits = str.endswith if part.startswith("*") else str.startswith
        return any(fits(one, key(part)) for one in keys)

    return next((one for one in PUBLISHERS if all(map(is_there, one.header))), None)


def names_ends(
    times: Times, options: ReadOptions, publisher: Publisher, like: Habits | None, titles: list[str]
) -> bool:
    """Whether the stamps name the end of each reading, and not its start.

    Stamps that all fall a second or a minute short of a round time, as 00:59:59 does, are ends, and
    are moved up to that time in `times`. Otherwise --stamps, the stamps' own form or the publisher
    says. The site's earlier files (`like`) count if their time columns had the same `titles`.
    """
    if times.counted or times.ends is False:
        return False  # numbered periods and ranges leave no doubt
    habit = bool(like and like.stamps == "end" and tuple(titles) == like.time_columns)
    if options.stamps != "start" and (habit or len(times.wall) > 3):
        for short, grid in ((1, 5 * MINUTE), (MINUTE, 15 * MINUTE)):
            if (times.wall[0] + short) % grid == 0 and not np.any((times.wall + short) % grid):
                times.wall = times.wall + short
                return True
    if options.stamps:
        return options.stamps == "end"
    return bool(times.ends or publisher.stamps == "end" or habit)


def spans_whole_days(times: Times, titles: list[str]) -> bool:
    """Whether stamps run from one step past midnight to a midnight, as those of ends do."""
    if times.counted or times.ends is not None or len(times.wall) < 24:
        return False
    first, last = int(times.wall.min()), int(times.wall.max())
    if last % DAY or not 0 < first % DAY <= HOUR or any(map(names_a_start, titles)):
        return False
    return bool(np.median(np.diff(np.unique(times.wall))) == first % DAY)


def candidate_clocks(
    times: Times, options: ReadOptions, publisher: Publisher, like: Habits | None, name: str
) -> tuple[list[str], bool]:
    """The time zones that stamps without an offset may be in, and whether the file gave a zone.

    A zone from the file or its publisher comes before --tz. A later file is refused if it has a
    zone and the site's earlier ones (`like`) had none, or the reverse. `name` is the file's name.
    """
    stated = times.clocks or ([publisher.clock] if publisher.clock else [])
    zoned = bool(stated) or times.offsets is not None
    if like and like.clock in stated:
        stated = sorted(stated, key=lambda clock: clock != like.clock)
    if like and zoned and like.zone is None:
        raise InputError(
            f"{name}: these stamps have a zone, and the site's readings are on a plain clock. "
            "Give stamps without a zone, or fit the site anew with --tz."
        )
    if like and not zoned and like.zone and not (options.tz and like.clock in (None, options.tz)):
        raise InputError(
            f"{name}: these stamps have no zone, and the site's were in {like.clock or like.zone}. "
            "Give stamps with their offset, as in 2024-03-31T10:00+02:00."
        )
    return stated or ([options.tz] if options.tz else []), zoned
