"""The way from any source to tables of cells, by its type and format."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import PurePath
from typing import TypeVar

from spancast import databases
from spancast.errors import InputError
from spancast.options import ReadOptions
from spancast.readings.cells import DATE, kind_of, names
from spancast.readings.log import Log
from spancast.readings.sources import limits, workbooks
from spancast.readings.sources.files import File, files_of
from spancast.readings.table import delimited, frames, nem12, sections
from spancast.readings.table.raw import Table

Parsed = TypeVar("Parsed")


def tables_of(
    source: object, options: ReadOptions, every_section: bool = False, since: int | None = None
) -> list[Table]:
    """One table for each file, sheet, frame or query of a source.

    With `every_section`, an Open-Meteo file gives each of its hourly and finer sections. `since` is
    the time of the last reading held, in seconds from 1970, so that a database sends only news.
    """
    source = databases.queried(source, options.query, since)
    if isinstance(source, databases.Query):
        name = f"the query of {databases.name_of(source.url)}"
        table = frames.from_pandas(source.rows(limits.MAX_QUERY_CELLS), name)
        return [replace(table, whole_list=name)]
    if frames.is_frame(source):
        return [frames.from_pandas(frames.as_pandas(source))]
    if isinstance(source, list) and source and isinstance(source[0], Table):
        return source
    if isinstance(source, list | tuple) and any(map(frames.is_frame, source)):
        parts = enumerate(tables_of(one, options, every_section) for one in source)
        return [replace(table, file=at) for at, part in parts for table in part]
    tables = [
        replace(table, file=at, whole_list=PurePath(file.name).name if file.is_on_disk else None)
        for at, file in enumerate(files_of(source))
        for table in _tables_in(file, options, every_section)
    ]
    if not tables:
        raise InputError("There is no file to read. Name one, or an archive that holds one.")
    return tables


def _tables_in(file: File, options: ReadOptions, every_section: bool) -> Iterator[Table]:
    """The tables in one unpacked file: Parquet, NEM12, delimited text or a workbook."""
    if file.format == "parquet":
        yield frames.from_pandas(frames.read_parquet(file), file.name)
    elif file.format == "text":
        text = delimited.as_utf8(file, options.encoding)
        if nem12.is_nem(text):
            yield nem12.parse(text, file.name)
        elif every_section and (parts := sections.within_days(text)):
            yield from (delimited.parse(text, Log([file.name]), options, one) for one in parts)
        else:
            yield delimited.parse(text, Log([file.name]), options)
    else:
        found = parse_sheets(file, options, lambda text, log: delimited.parse(text, log, options))
        sheets = _sheets_of_readings(found, options, file.name)
        yield from (replace(sheet, is_workbook=True) for sheet in sheets)


def parse_sheets(
    file: File, options: ReadOptions, parse: Callable[[bytes, Log], Parsed]
) -> list[Parsed]:
    """What `parse` makes of each sheet of a workbook.

    A sheet of up to 100 lines that it refuses is taken for notes and passed over, unless no sheet
    can be read.
    """
    found, faults = [], [InputError(f"{file.name} is empty. Export it again.")]
    for name, text in workbooks.sheets(file, options.sheet):
        try:
            found.append(parse(text, Log([name], "row")))
        except InputError as fault:
            if text.count(b"\n") > 100:
                raise
            faults.append(fault)
    if not found:
        raise faults[-1]
    return found


def _sheets_of_readings(tables: list[Table], options: ReadOptions, name: str) -> list[Table]:
    """The sheets that hold the series: by preference those with dates and with --column.

    Several are taken only if their headers are the same. Otherwise --sheet is asked for.
    """

    def is_dated(table: Table) -> bool:
        texts = map(table.sample, range(len(table.names)))
        return any(sum(kind_of(cell) == DATE for cell in one) > 2 for one in texts)

    def has_column(table: Table) -> bool:
        return options.column is not None and table.find(options.column) is not None

    for test in (len, is_dated, has_column):
        tables = [table for table in tables if test(table)] or tables
    if len({tuple(map(names.key, table.names)) for table in tables}) > 1:
        titles = [table.log.name.rsplit(", sheet ", 1)[-1] for table in tables]
        raise InputError(f"{name} has tables in sheets {names.listed(titles)}. Pass --sheet.")
    return tables
