"""--to URL: the table `forecasts` in a database, with one row for each site, issue and period.

A saved model's archive is the record of what must be sent. Each run asks the table for the site's
newest forecast and sends what was archived since, so whatever was missed while the database was
down is written by the next run. A revised forecast takes the place of the one with its issue time.
"""

import csv
import gzip
import io
import mmap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import pandas as pd

from spancast.databases import DatabaseError, connected
from spancast.operation.archive import ARCHIVE, REVISIONS, archive_path
from spancast.readings.sources.files import AUDIT_COLUMNS, packs_of
from spancast.storage.tables import csv_text

TABLE, KEY = "forecasts", ("site", "issued", "time")
_TEXT_COLUMNS = ("site", "source", *AUDIT_COLUMNS)
_ROWS_AT_ONCE = 20_000
_WRITERS_LOCK = 7_726_227
"""Any number that names the PostgreSQL advisory lock under which two runs take turns."""

Row = dict[str, str]
"""One period of a forecast, as the cells of its CSV row by column."""


def send_table(url: str, forecasts: pd.DataFrame) -> int:
    """Write a table of forecasts with a column `site`, in one transaction. Returns its length."""
    with _forecast_table(url) as table:
        # The names go beside the CSV text, which would guard one such as "=A" for spreadsheets.
        rows = csv.DictReader(io.StringIO("".join(csv_text(forecasts.drop(columns="site")))))
        table.add(row | {"site": str(at)} for row, at in zip(rows, forecasts["site"], strict=True))
    return table.count


def send_archives(url: str, models: Mapping[str, Path]) -> int:
    """Write what the table lacks of the archives beside these models, by site. Returns the rows."""
    try:
        with _forecast_table(url) as table:
            for site, model in models.items():
                table.add(row | {"site": site} for row in _unsent(model, *table.newest(site)))
    except DatabaseError as fault:
        raise DatabaseError(
            f"{fault.message} The forecasts are in the archive, and the next run will write them."
        ) from None
    return table.count


def _unsent(model: Path, issued: datetime | None, written: str) -> Iterable[Row]:
    """The rows of a model's archive that the database may lack, with revisions in place of firsts.

    `issued` and `written` are when the site's newest forecast there was issued and archived.
    """
    first = (row for row in _written_from(model, ARCHIVE, written) if _utc(row["issued"]) != issued)
    issues: dict[tuple[str, str], Row] = {}
    for row in (*first, *_written_from(model, REVISIONS, written)):
        issues[row["issued"], row["time"]] = row
    return issues.values()


def _written_from(model: Path, kind: str, written: str) -> Iterator[Row]:
    """The rows that were archived at or after `written`, an ISO time in UTC, file by file.

    `kind` is the archive or the revisions. Gzipped earlier parts are read as far back as needed.
    """
    paths = takewhile(Path.exists, (archive_path(model, kind, number) for number in count(1)))
    for path in paths:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
            rows, is_whole = _last_rows(text, written)
        for pack in reversed(packs_of(path)) if is_whole else ():
            earlier, is_whole = _last_rows(gzip.decompress(pack.read_bytes()), written)
            rows = earlier + rows
            if not is_whole:
                break
        yield from rows


def _last_rows(text: mmap.mmap | bytes, written: str) -> tuple[list[Row], bool]:
    """A file's last rows that were written at or after a time, and whether they are all it has."""
    body, end = text.find(b"\n") + 1, text.rfind(b"\n") + 1
    header, start = text[:body].decode().strip().split(","), end
    if tuple(header[-len(AUDIT_COLUMNS) :]) != AUDIT_COLUMNS:  # from before rows were audited
        return [], False
    while start > body:
        before = text.rfind(b"\n", 0, start - 1) + 1
        if text[before:start].rsplit(b",", len(AUDIT_COLUMNS))[1].decode() < written:
            break
        start = before
    return list(csv.DictReader(text[start:end].decode().splitlines(), header)), start == body


@lru_cache(maxsize=4096)
def _utc(stamp: str | datetime) -> datetime:
    """A stamp in UTC. One on a plain clock is stored as it reads, and so counts as UTC."""
    moment = datetime.fromisoformat(stamp) if isinstance(stamp, str) else stamp
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


@contextmanager
def _forecast_table(url: str) -> Iterator["_ForecastTable"]:
    """The table, in a transaction that is committed only if the whole block succeeds."""
    with connected(url) as connection:
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("SET LOCAL TIME ZONE 'UTC'")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})")
        yield (table := _ForecastTable(connection))
        table.flush()
        connection.commit()


class _ForecastTable:
    """The table `forecasts`. It is made if it is absent, and gains any column that a row has."""

    def __init__(self, connection: Any) -> None:
        import sqlalchemy

        self.count = 0
        self._sql, self._connection = sqlalchemy, connection
        # SQLite has no type for times, and ISO 8601 in UTC sorts and reads well.
        self._has_times = connection.dialect.name != "sqlite"
        self._waiting: list[Row] = []
        self._cleared: set[tuple[str, str]] = set()
        self._table = sqlalchemy.Table(
            TABLE, sqlalchemy.MetaData(), *map(self._column, (*KEY, "written"))
        )
        self._table.create(connection, checkfirst=True)
        self._stored = {one["name"] for one in sqlalchemy.inspect(connection).get_columns(TABLE)}
        self._require(["written"])

    def newest(self, site: str) -> tuple[datetime | None, str]:
        """When a site's latest forecast in the table was issued, and when it was archived."""
        cells = self._table.c
        query = self._sql.select(cells.issued, cells.written).where(cells.site == site)
        found = self._connection.execute(query.order_by(cells.issued.desc()).limit(1)).first()
        return (_utc(found[0]), found[1] or "") if found else (None, "")

    def add(self, rows: Iterable[Row]) -> None:
        """Queue rows for writing. They are sent in batches."""
        for row in rows:
            self._waiting.append(row)
            if len(self._waiting) == _ROWS_AT_ONCE:
                self.flush()

    def flush(self) -> None:
        """Send the queued rows, in place of any that the table has for their sites and issues."""
        rows, self._waiting = self._waiting, []
        if not rows:
            return
        names = list(dict.fromkeys(name for row in rows for name in row))
        self._require(names)
        if issues := {(row["site"], row["issued"]) for row in rows} - self._cleared:
            cells, bound = self._table.c, self._sql.bindparam
            same = (cells.site == bound("name")) & (cells.issued == bound("moment"))
            keys = [{"name": site, "moment": self._value("issued", at)} for site, at in issues]
            self._connection.execute(self._table.delete().where(same), keys)
            self._cleared |= issues
        values = [{name: self._value(name, row.get(name)) for name in names} for row in rows]
        self._connection.execute(self._table.insert(), values)
        self.count += len(rows)

    def _require(self, names: Iterable[str]) -> None:
        """Add the columns that the table lacks, as when a site gains a threshold."""
        for name in names:
            if name not in self._table.c:
                self._table.append_column(self._column(name))
            if name not in self._stored:
                column = self._sql.schema.CreateColumn(self._table.c[name])
                definition = column.compile(dialect=self._connection.dialect)
                self._connection.exec_driver_sql(f"ALTER TABLE {TABLE} ADD {definition}")
                self._stored.add(name)

    def _column(self, name: str) -> Any:
        """The definition of a column, whose name is always quoted."""
        if name in KEY[1:] and self._has_times:
            kind: Any = self._sql.DateTime(timezone=True)
        else:
            kind = self._sql.String(255) if name in (*KEY, *_TEXT_COLUMNS) else self._sql.Double()
        return self._sql.Column(name, kind, primary_key=name in KEY, quote=True)

    def _value(self, name: str, cell: str | None) -> Any:
        """A CSV cell as the value that is bound for its column."""
        if not cell or name in _TEXT_COLUMNS:
            return cell or None
        if name not in KEY:
            return float(cell)
        if self._has_times:
            return _utc(cell)
        return _utc(cell).isoformat() if datetime.fromisoformat(cell).tzinfo else cell
