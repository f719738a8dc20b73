"""The reader's entry points, which turn any source into one site's `Readings`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from spancast.options import ReadOptions, reject_unknown
from spancast.readings.assembly import assemble
from spancast.readings.series import Habits, Readings
from spancast.readings.table import frames
from spancast.readings.table.opening import tables_of

_OF_THE_COLUMN = ["unit", "stated_unit", "total_at", "total_row", "large_step"]
"""The fields of `Habits` that hold only while the same column is read."""


def read(source: Any, **options: Any) -> Readings:
    """Read one site's readings, as every command does.

    `source` is a path, a glob, bytes, a stream, a Series, a frame of pandas, Polars or Arrow, or a
    list of these. It may also be a database's URL, with `query`. The `options` are those of
    `spancast inspect`, such as `column="Power"` and `tz="Europe/Paris"`. Input that can be read in
    two ways raises an `InputError` that names the option which decides.
    """
    reject_unknown(options, ReadOptions.names())
    return as_readings(source, ReadOptions(**options))


def as_readings(
    source: Any,
    options: ReadOptions,
    *,
    kind: str | None = None,
    needed: Sequence[str] = (),
    like: Habits | None = None,
    may_be_empty: bool = False,
) -> Readings:
    """Read one site's readings from any source, or reuse `Readings` that already fit the options.

    `needed` names other columns that the model uses, which come back under those names. `kind`,
    such as "wind", helps to find the column of readings. `like` is the format of the site's earlier
    files, by which a short later file is read. With `may_be_empty`, a first file needs no reading.
    """
    if isinstance(source, Readings):
        if like is None and _serves(source, options, needed):
            return source
        return _read_again(source, options, kind, needed, like)
    tables = tables_of(source, options, since=like.last if like else None)
    return assemble(tables, options, kind, needed, like, None, may_be_empty)


def _serves(readings: Readings, options: ReadOptions, needed: Sequence[str]) -> bool:
    """Whether readings that were read before already fit these options, and have these columns."""
    own = readings.options
    same = all(
        getattr(options, one) in (None, getattr(own, one)) for one in ("tz", "unit", "stamps")
    )
    return (
        same
        and options.column in (None, readings.column)
        and all(name in readings.table for name in needed)
    )


def _read_again(
    source: Readings,
    options: ReadOptions,
    kind: str | None,
    needed: Sequence[str],
    like: Habits | None,
) -> Readings:
    """Read a `Readings` object again with another column or zone, or as a site's next file.

    Its stamps and units were converted the first time, so only new options are applied. The result
    remembers the format of the original file (its `Habits`), because the site's next file will be
    written like that one. The other parameters are those of `as_readings`.
    """
    habits = source.habits or Habits(source.column, int(source.durations[-1]))
    table = frames.from_pandas(source.table, source.name)
    table = replace(table, units=source.units | table.units, done=dict(table.done))
    if source.unit and source.column not in table.units:
        table.units[source.column] = source.unit
    given = {name: one for name, one in vars(options).items() if one not in (None, ())}
    settled = replace(source.options, **given)
    column = options.column or source.column
    if like and table.find(column) is None:
        table.names[table.names.index(source.column)] = column
        for facts in (table.units, table.done):
            if source.column in facts:
                facts[column] = facts[source.column]  # type: ignore[assignment]
    to_shift = settled.stamps == "end" and habits.stamps != "end"
    bare = ReadOptions(
        column=column, tz=settled.tz, unit=settled.unit, stamps="end" if to_shift else "start"
    )
    found = assemble([table], bare, kind, needed, like, habits.step, may_be_empty=True)
    assert found.habits
    if like is None:
        kept = ["date_order", "decimal", "time_columns", "clock"]
        kept += _OF_THE_COLUMN if found.column == source.column else []
        older = {name: getattr(habits, name) for name in kept}
        older["unit"] = found.habits.unit if options.unit else older.get("unit", found.habits.unit)
        older["stamps"] = "end" if to_shift else habits.stamps
        found = replace(found, habits=replace(found.habits, **older))
    return replace(
        found,
        options=replace(settled, column=found.column),
        publisher=source.publisher,
        absent=tuple(dict.fromkeys(source.absent + found.absent)),
        stamps=source.stamps if not to_shift else "end",
    )
