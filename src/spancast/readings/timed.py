"""Tables joined, filtered and given their times: the steps that every dated table goes through."""

from dataclasses import dataclass, replace

from spancast.errors import InputError
from spancast.options import ReadOptions
from spancast.readings.series import Habits
from spancast.readings.sources.files import AUDIT_COLUMNS
from spancast.readings.table import statements
from spancast.readings.table.raw import Table, filter_rows, stack, wanted_values
from spancast.readings.time import wide
from spancast.readings.time.conventions import Publisher, recognise
from spancast.readings.time.roles import Roles, find_roles
from spancast.readings.time.wall_clock import Hints, Times, read_times, timed_rows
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
    keys: list[int]
    """The columns that --where names."""

    @property
    def titles(self) -> list[str]:
        """The names of the columns that make up the time."""
        return [self.table.names[at] for at in self.roles.columns]

    @property
    def time_columns(self) -> set[int]:
        """The positions of all columns of dates and times, whether used or not."""
        return {*self.roles.columns, *self.roles.unused}


def with_times(tables: list[Table], options: ReadOptions, like: Habits | None = None) -> Timed:
    """Join the tables, keep the rows that --where asks for, and read each row's stamp.

    A table with a column for each period of the day is first melted to a row a period. Rows with no
    readable time are left out. `like` is the format of the site's earlier files, if it has any.
    """
    if not any(map(len, tables)):
        raise InputError(f"{tables[0].log.name} has no rows. Give at least one.")
    table = filter_rows(stack(tables), options.where, is_update=like is not None)
    if tuple(table.names[-len(AUDIT_COLUMNS) :]) == AUDIT_COLUMNS:
        kept = slice(-len(AUDIT_COLUMNS))
        table = replace(table, names=table.names[kept], columns=table.columns[kept])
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
    keys = map(table.find, wanted_values(options.where))
    return Timed(table, roles, times, values, publisher, [at for at in keys if at is not None])


def _require_one_clock(tables: list[Table], zone: str | None) -> None:
    """Refuse files whose headers state different time zones."""
    for table in tables[1:]:
        if statements.clocks(table, [], zone) != statements.clocks(tables[0], [], zone):
            raise InputError(
                f"{table.log.name} states another zone than {tables[0].log.name}. "
                "Export them in the same zone."
            )
