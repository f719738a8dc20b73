"""Tables of forecasts: stamps that may repeat, each with the moment of its issue."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from spancast.arrays import IntArray
from spancast.errors import InputError
from spancast.options import ReadOptions
from spancast.readings.cells import names
from spancast.readings.cells.dates import NO_TIME
from spancast.readings.cells.zones import index_of
from spancast.readings.table.opening import tables_of
from spancast.readings.time import conventions, instants, ordering
from spancast.readings.time.roles import Roles, names_an_issue
from spancast.readings.time.wall_clock import Hints, Times, read_times
from spancast.readings.timed import Timed, with_times


def read_forecast_table(source: Any, options: ReadOptions) -> pd.DataFrame:
    """Forecasts: `time` (each period's start), `issued` if there is one, and columns of floats."""
    timed = with_times(tables_of(source, options), options)
    frame, zone = forecasts_in(timed, options, at_instants=False)
    return with_stamps(frame, options.tz or zone)


def forecasts_in(
    timed: Timed, options: ReadOptions, at_instants: bool
) -> tuple[pd.DataFrame, str | None]:
    """A table's columns of numbers, with `time` and any `issued` in seconds, and the stamps' zone.

    The frame is sorted by time and indexed by each row's line in its file. Stamps that name a
    period's end are moved to its start, unless `at_instants` says that the values are of instants,
    as weather is. Rows that lie years from the rest are left out.
    """
    table, times = timed.table, timed.times
    numeric = timed.values.numeric
    if not numeric:
        raise InputError(f"{table.log.name} has no column of numbers. Add the forecast values.")
    titles = names.unique(["time", "issued", *(table.names[at] for at in numeric)])[2:]
    columns = {
        title: timed.values.of(at, essential=True)
        for title, at in zip(titles, numeric, strict=True)
    }
    lengths = None
    if not at_instants and conventions.names_ends(times, options, timed.publisher, None, []):
        lengths = instants.lengths_before(times, np.ones(len(table), bool), times.length)
    found = _located(timed, times, options, lengths)
    stamps = {"time": found.seconds}
    if (issued := _issue_times(timed, options)) is not None:
        if issued.offsets is None and not issued.clocks:
            issued.clocks = times.clocks or ([found.zone] if found.zone else [])
        moments = _located(timed, issued, options, None)
        if (moments.zone is None) != (found.zone is None):
            raise InputError(f"{table.log.name}: only the issue times have a zone. Pass --tz.")
        stamps["issued"] = moments.seconds
    order = np.flatnonzero((np.array(list(stamps.values())) != NO_TIME).all(axis=0))
    order = order[np.argsort(found.seconds[order], kind="stable")]
    every = ordering.TimedRows(found.seconds[order], order[None].astype(float), table.places[order])
    order = ordering.without_strays(every, table.log).values[0].astype(int)
    kept = {name: column[order] for name, column in (stamps | columns).items()}
    frame = pd.DataFrame(kept, pd.Index(table.places[order]), copy=False)
    table.log.warn()
    return frame, found.zone


def _located(
    timed: Timed, times: Times, options: ReadOptions, lengths: IntArray | None
) -> instants.Instants:
    """The instants of `times`, in the zone that the file, its publisher or --tz gives.

    `lengths` are the seconds to take off stamps that name a period's end.
    """
    table = timed.table
    clocks, zoned = conventions.candidate_clocks(
        times, options, timed.publisher, None, table.log.name
    )
    values = timed.values.of(timed.values.numeric[0])
    return instants.locate(table, times, clocks, lengths, values, zoned)


def _issue_times(timed: Timed, options: ReadOptions) -> Times | None:
    """The issue time of each row as it was written, or None if the table has no such column.

    The column is known by its name. Beside "valid_time", as in weather models' output, a column
    called "time" is the start of the run. A row without a readable issue time is refused.
    """
    table = timed.table
    if any(map(names_an_issue, timed.titles)):
        raise InputError(
            f"{table.log.name} has issue times only. Add a column `time`, for what is forecast."
        )
    others = [at for at in timed.roles.unused if at not in timed.roles.columns]
    found = [at for at in others if names_an_issue(table.names[at])]
    if names.key(timed.titles[0]).startswith("valid"):
        found += [at for at in others if names.key(table.names[at]) == "time"]
    if not found:
        return None
    at = min(found, key=lambda at: "issue" not in names.key(table.names[at]))
    hints = Hints(options.date_order, timed.times.date_order, zone=options.tz)
    issued = read_times(table, Roles(at, {}), hints)
    if (lost := issued.wall == NO_TIME).any():
        row = int(lost.argmax())
        raise table.log.fault(
            table.places[row],
            f"{names.quoted(table.text(at, row))} in {names.quoted(table.names[at])} is not a date "
            "and time. Give every row its issue time.",
        )
    return issued


def with_stamps(frame: pd.DataFrame, zone: str | None) -> pd.DataFrame:
    """The frame sorted by issue and time, with those columns turned from seconds to stamps."""
    keys = [name for name in ("issued", "time") if name in frame]
    columns: dict[Hashable, Any] = {name: column.to_numpy() for name, column in frame.items()}
    order = np.lexsort([columns[name] for name in reversed(keys)])
    columns = {name: column[order] for name, column in columns.items()}
    stamped = pd.DataFrame(
        columns | {key: index_of(columns[key], zone) for key in keys}, copy=False
    )
    stamped.attrs = frame.attrs
    return stamped
