"""Tables joined, filtered and given their times: the steps that every dated table goes through.

What the stamps mean comes first from the options, then from what the file states, then from its
publisher, and then from the site's earlier files.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from spancast.arrays import DAY, HOUR, MINUTE, FloatArray, IntArray
from spancast.errors import InputError
from spancast.notes import Note, tell
from spancast.options import ReadOptions
from spancast.readings.cells import names
from spancast.readings.cells.dates import NO_TIME
from spancast.readings.series import Habits
from spancast.readings.sources.files import AUDIT_COLUMNS
from spancast.readings.table import statements
from spancast.readings.table.numeric import NumericColumns
from spancast.readings.table.raw import Table, filter_rows, stack, wanted_values
from spancast.readings.time import instants, ordering, wide
from spancast.readings.time.conventions import Publisher, recognise
from spancast.readings.time.roles import Roles, find_roles, names_a_start, names_an_issue
from spancast.readings.time.wall_clock import Hints, Times, read_every_time, read_times, timed_rows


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

    def names_ends(self, may_guess: bool = False) -> bool:
        """Whether the stamps name the end of each reading, and not its start.

        Stamps that all fall a second or a minute short of a round time, as 00:59:59 does, are ends,
        and are moved up to that time. If nothing else says and it `may_guess`, stamps that run from
        one step past midnight to a midnight are taken for ends, and the user is told.
        """
        times, told, like = self.times, self.options.stamps, self.like
        if times.counted or times.ends is False:
            return False  # numbered periods and ranges leave no doubt
        habit = bool(like and like.stamps == "end" and tuple(self.titles) == like.time_columns)
        if told != "start" and (habit or len(times.wall) > 3):
            for short, grid in ((1, 5 * MINUTE), (MINUTE, 15 * MINUTE)):
                if (times.wall[0] + short) % grid == 0 and not np.any((times.wall + short) % grid):
                    times.wall = times.wall + short
                    return True
        if told:
            return told == "end"
        if times.ends or self.publisher.stamps == "end" or habit:
            return True
        if like or self.publisher.name or not may_guess or len(times.wall) < 24:
            return False
        step, last = times.wall.min() % DAY, times.wall.max() % DAY
        if last or not 0 < step <= HOUR or any(map(names_a_start, self.titles)):
            return False
        if is_guessed := bool(np.median(np.diff(np.unique(times.wall))) == step):
            self.table.log.note(
                "the stamps run from one step past midnight to midnight, so they were taken for "
                "the end of each reading; --stamps start or end settles that",
                lossy=True,
            )
        return is_guessed

    def instants(
        self, times: Times, lengths: IntArray | None, values: FloatArray
    ) -> tuple[IntArray, str | None]:
        """The instant at which each row starts, and the zone that the file suggests for the site.

        `lengths` and `values` are as in `instants.locate`. A site's later file is refused if it has
        a zone and the earlier ones had none, or the reverse.
        """
        like, tz, name, zoned = (
            self.like,
            self.options.tz,
            self.table.log.name,
            self.is_zoned(times),
        )
        if like and zoned and like.zone is None:
            raise InputError(
                f"{name}: these stamps have a zone, and the site's readings are on a plain clock. "
                "Give stamps without a zone, or fit the site anew with --tz."
            )
        if like and not zoned and like.zone and not (tz and like.clock in (None, tz)):
            raise InputError(
                f"{name}: these stamps have no zone, and the site's were in "
                f"{like.clock or like.zone}. Give stamps with their offset, as in "
                "2024-03-31T10:00+02:00."
            )
        clocks = times.clocks or list(filter(None, [self.publisher.clock or tz]))
        if like:
            clocks = sorted(clocks, key=lambda clock: clock != like.clock)
        due = like.last + like.step if like and like.last is not None else None
        return instants.locate(self.table, times, clocks, lengths, values, zoned, due)

    def is_zoned(self, times: Times) -> bool:
        """Whether the file or its publisher states the zone of these stamps."""
        return bool(times.clocks or self.publisher.clock or times.offsets is not None)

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
        if not at_instants and self.names_ends():
            lengths = instants.lengths_before(times, np.ones(len(table), bool), times.length)
        stamps = {}
        stamps["time"], zone = self.instants(times, lengths, columns[0])
        if issued := self._issue_times(zone):
            stamps["issued"], own = self.instants(issued, None, columns[0])
            zone = zone or own
        if zone and not self.options.tz:
            _refuse_zone(zone, table.log.name, takes_utc)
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


def _refuse_zone(zone: str, name: str, takes_utc: bool) -> None:
    """Refuse a table whose stamps are in this zone, for a site on a plain clock."""
    if zone == "UTC" and takes_utc:
        sentence = (
            f"{name}: its stamps are in UTC, so the readings' plain clock is taken as UTC too."
        )
        tell(Note("clock-assumed", sentence, "If it is not, pass --tz."))
    else:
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
    for other in tables[1:]:
        if statements.clocks(other, [], options.tz) != statements.clocks(tables[0], [], options.tz):
            raise InputError(
                f"{other.log.name} states another zone than {tables[0].log.name}. "
                "Export them in the same zone."
            )
    table = filter_rows(stack(tables), options.where, is_update=like is not None)
    if tuple(table.names[-len(AUDIT_COLUMNS) :]) == AUDIT_COLUMNS:
        table = table.without(*map(table.names.index, AUDIT_COLUMNS))
    table = wide.lengthen(table)
    if not len(table):
        raise InputError(f"{table.log.name} has no values. Export it again.")
    publisher = recognise(tuple(table.names))
    roles = find_roles(table, options.time_column)
    order = publisher.date_order or (like.date_order if like else None)
    hints = Hints(options.date_order, order, like.step if like else None, options.tz)
    times = read_times(table, roles, hints)
    if (timed := timed_rows(table, roles, times)) is not None:
        table, times = table.take(timed), times.take(timed)
    decimal = (like.decimal if like else None) or publisher.decimal
    values = NumericColumns(table, {*roles.columns, *roles.unused}, options.decimal, decimal)
    return Timed(table, roles, times, values, publisher, options, like)
