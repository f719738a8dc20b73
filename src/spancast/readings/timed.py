"""Tables joined, filtered and given their times: the steps that every dated table goes through."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from spancast.arrays import FloatArray, IntArray
from spancast.errors import InputError
from spancast.notes import Note, tell
from spancast.options import ReadOptions
from spancast.readings.cells import names
from spancast.readings.cells.dates import NO_TIME
from spancast.readings.series import Habits
from spancast.readings.sources.files import AUDIT_COLUMNS
from spancast.readings.table import statements
from spancast.readings.table.raw import Table, filter_rows, stack, wanted_values
from spancast.readings.time import instants, ordering, wide
from spancast.readings.time.conventions import Publisher, candidate_clocks, names_ends, recognise
from spancast.readings.time.roles import Roles, find_roles, names_an_issue
from spancast.readings.time.wall_clock import Hints, Times, read_every_time, read_times, timed_rows
from spancast.readings.values.numeric import NumericColumns

_UNKNOWN = Publisher("", ())


@dataclass(frozen=True)
class Timed:
    """A table in which each row has a time on the file's own clock."""

    table: Table
    """The rows that have a time."""
    roles: Roles
    times: Times
    values: NumericColumns
    publisher: Publisher
    options: ReadOptions
    like: Habits | None
    """The format of the site's earlier files, if it has any."""

    @property
    def keys(self) -> list[int]:
        """The positions of the columns that --where names."""
        return [
            at for at in map(self.table.find, wanted_values(self.options.where)) if at is not None
        ]

    @property
    def titles(self) -> list[str]:
        """The names of the columns that make up the time."""
        return [self.table.names[at] for at in self.roles.columns]

    @property
    def time_columns(self) -> set[int]:
        """The positions of all columns of dates and times, whether used or not."""
        return {*self.roles.columns, *self.roles.unused}

    def instants(
        self, times: Times, lengths: IntArray | None, values: FloatArray
    ) -> tuple[instants.Instants, bool]:
        """The instants of `times`, and whether the file or its publisher stated their zone.

        `lengths` are the seconds to take off stamps that name an end. Where several zones are
        possible, the one in which the `values` are most evenly spaced is taken.
        """
        like, name = self.like, self.table.log.name
        clocks, zoned = candidate_clocks(times, self.options, self.publisher, like, name)
        due = like.last + like.step if like and like.last is not None else None
        return instants.locate(self.table, times, clocks, lengths, values, zoned, due), zoned

    def numbers_by_time(self, at_instants: bool = False, takes_utc: bool = False) -> pd.DataFrame:
        """The numbers in a table of weather, prices or forecasts, where times may repeat.

        The frame begins with `time` and any `issued`, in seconds. It is sorted by issue and time,
        and indexed by each row's line in its file. Rows that lie years from the rest are left out.

        Args:
            at_instants: Whether the values are of instants, as weather is. Otherwise stamps that
                name a period's end are moved to its start.
            takes_utc: Whether stamps in UTC pass, with a note, for a site on a plain clock.
        """
        table, times, numeric = self.table, self.times, self.values.numeric
        if not numeric:
            raise InputError(f"{table.log.name} has no column of numbers. Add the forecast values.")
        titles = names.unique(["time", "issued", *(table.names[at] for at in numeric)])[2:]
        columns = [self.values.of(at, essential=True) for at in numeric]
        lengths = None
        if not at_instants and names_ends(times, self.options, self.publisher, None, []):
            lengths = instants.lengths_before(times, np.ones(len(table), bool), times.length)
        found = [self.instants(times, lengths, columns[0])[0]]
        if issued := self._issue_times(found[0].zone):
            found.append(self.instants(issued, None, columns[0])[0])
        if not self.options.tz:
            _refuse_zones({one.zone for one in found}, table.log.name, takes_utc)
        stamps = {key: one.seconds for key, one in zip(("time", "issued"), found, strict=False)}
        kept = np.flatnonzero(np.min(list(stamps.values()), axis=0) != NO_TIME)
        kept = kept[np.argsort(stamps["time"][kept], kind="stable")]
        kept = kept[~ordering.strays(stamps["time"][kept], table.places[kept], table.log)]
        kept = kept[np.argsort(stamps.get("issued", stamps["time"])[kept], kind="stable")]
        table.log.warn()
        every = stamps | dict(zip(titles, columns, strict=True))
        rows = {title: column[kept] for title, column in every.items()}
        return pd.DataFrame(rows, pd.Index(table.places[kept]), copy=False)

    def _issue_times(self, zone: str | None) -> Times | None:
        """The issue time of each row as it was written, or None if the table has no such column.

        The column is known by its name. Beside "valid_time", as in weather models' output, a column
        called "time" is the start of the run. If it states no zone, it has `zone`, the other's.
        """
        table, options = self.table, self.options
        if any(map(names_an_issue, self.titles)):
            raise InputError(
                f"{table.log.name} has issue times only. Add a column `time`, for what is forecast."
            )
        others = [at for at in self.roles.unused if at not in self.roles.columns]
        found = [at for at in others if names_an_issue(table.names[at])]
        if names.key(self.titles[0]).startswith("valid"):
            found += [at for at in others if names.key(table.names[at]) == "time"]
        if not found:
            return None
        at = min(found, key=lambda at: "issue" not in names.key(table.names[at]))
        hints = Hints(options.date_order, self.times.date_order, zone=options.tz)
        issued = read_every_time(table, at, hints)
        if issued.offsets is None and not issued.clocks:
            issued.clocks = self.times.clocks or ([zone] if zone else [])
        return issued


def _refuse_zones(zones: set[str | None], name: str, takes_utc: bool) -> None:
    """Refuse a table whose stamps are in these zones, for a site on a plain clock."""
    if zones == {"UTC"} and takes_utc:
        sentence = (
            f"{name}: its stamps are in UTC, so the readings' plain clock is taken as UTC too."
        )
        tell(Note("clock-assumed", sentence, "If it is not, pass --tz."))
    elif zone := next(filter(None, zones), None):
        raise InputError(
            f"{name} has stamps with a time zone, {zone}, and the readings are on a plain clock. "
            "Pass --tz with the zone of the readings, which may be UTC."
        )


def with_times(tables: list[Table], options: ReadOptions, like: Habits | None = None) -> Timed:
    """Join the tables, keep the rows that --where asks for, and read each row's stamp.

    A table with a column for each period of the day is first melted to a row a period. Rows with no
    readable time are left out. `like` is the format of the site's earlier files, if it has any.
    """
    if not any(map(len, tables)):
        raise InputError(f"{tables[0].log.name} has no rows. Give at least one.")
    table = filter_rows(stack(tables), options.where, is_update=like is not None)
    if tuple(table.names[-len(AUDIT_COLUMNS) :]) == AUDIT_COLUMNS:
        table = table.without(*map(table.names.index, AUDIT_COLUMNS))
    table = wide.lengthen(table)
    if not len(table):
        raise InputError(f"{table.log.name} has no values. Export it again.")
    publisher = recognise(tuple(table.names)) or _UNKNOWN
    roles = find_roles(table, options.time_column)
    order = publisher.date_order or (like.date_order if like else None)
    hints = Hints(options.date_order, order, like.step if like else None, options.tz)
    times = read_times(table, roles, hints)
    _require_one_clock(tables, options.tz)
    if (timed := timed_rows(table, roles, times)) is not None:
        table, times = table.take(timed), times.take(timed)
    decimal = (like.decimal if like else None) or publisher.decimal
    values = NumericColumns(table, {*roles.columns, *roles.unused}, options.decimal, decimal)
    return Timed(table, roles, times, values, publisher, options, like)


def _require_one_clock(tables: list[Table], zone: str | None) -> None:
    """Refuse files whose headers state different time zones."""
    for table in tables[1:]:
        if statements.clocks(table, [], zone) != statements.clocks(tables[0], [], zone):
            raise InputError(
                f"{table.log.name} states another zone than {tables[0].log.name}. "
                "Export them in the same zone."
            )
