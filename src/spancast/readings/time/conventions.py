"""What publishers leave unsaid in their files: the zone, the unit, and which end a stamp names."""

from dataclasses import dataclass
from functools import lru_cache

from spancast.readings.cells.names import key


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
def recognise(names: tuple[str, ...]) -> Publisher:
    """The first publisher whose header these column names fit, or else one without a name."""
    keys = [key(name) for name in names]

    def is_there(part: str) -> bool:
        fits = str.endswith if part.startswith("*") else str.startswith
        return any(fits(one, key(part)) for one in keys)

    return next((one for one in PUBLISHERS if all(map(is_there, one.header))), Publisher("", ()))
