"""SQL databases as sources of readings, weather and plans, through SQLAlchemy.

A database is named by a URL such as `postgresql://user@host/grid` or `sqlite:///grid.db`. A URL may
hold a password, so it is never stored, and text that could quote it goes through
`without_passwords`. SQLAlchemy is imported only when a database is used.
"""

import math
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spancast.errors import InputError, missing_extra

if TYPE_CHECKING:
    import pandas as pd
    from sqlalchemy import URL, Connection

OVERLAP = 86_400
"""How far `:since` lies before the last reading held, in seconds. A day lets late rows and
corrections in, and is more than the offset of any zone in which a column may be written."""
PATIENCE = 15
"""Seconds to wait for a connection, or for another program's lock on a table."""
_BEFORE_ANY_READING = -2_208_988_800
"""1900-01-01, in seconds from 1970."""
_SILENT_FOR = 3 * 86_400
"""A site that is this far behind the others no longer holds back `:since` for them all."""
_ROWS_AT_ONCE = 100_000
_URL = re.compile(r"(?!(?:https?|s?ftp|file|s3|gs)://)[a-z][a-z0-9_+]+://", re.IGNORECASE)
_PASSWORD_IN_URL = re.compile(r"(://[^\s:/]*:)\S*@")
_PASSWORD_AS_PARAMETER = re.compile(r"(://\S*?\?)\S*(?:pass|pwd|token|secret)[^\s\"']*", re.I)
_left_alone_until: dict[str, float] = {}
"""After a connection has timed out, a fleet's other sites do not each wait for their own."""


class DatabaseError(InputError):
    """The database could not be reached, or refused a statement."""


def is_database(source: object) -> bool:
    """Whether a source is the URL of a database, and not a path, a frame or a web address."""
    return isinstance(source, str) and bool(_URL.match(source))


def without_passwords(text: str) -> str:
    """The text with the password of every URL in it replaced by ***."""
    return _PASSWORD_AS_PARAMETER.sub(r"\1***", _PASSWORD_IN_URL.sub(r"\1***@", text))


def name_of(url: str) -> str:
    """What messages, pages and models call a database: its URL with no user and no parameters."""
    return re.sub(r"(?s)://[^/]*:.*@|://[^/]*@", "://", url, count=1).partition("?")[0]


@contextmanager
def connected(url: str) -> Iterator["Connection"]:
    """A connection with an open transaction, which is rolled back unless the caller commits it.

    Whatever goes wrong in the database is raised as a `DatabaseError` that holds no password.

    After a connection has timed out, the same URL fails at once for a minute.
    """
    try:
        import sqlalchemy
    except ImportError:
        raise missing_extra(name_of(url), "SQLAlchemy", "sql") from None
    address = _parsed(url)
    try:
        engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool)
    except (ImportError, sqlalchemy.exc.ArgumentError):
        if address.drivername == "postgresql+psycopg":
            raise missing_extra(name_of(url), "psycopg", "sql") from None
        raise InputError(
            f"{name_of(url)}: SQLAlchemy has no driver installed for this address. Install one, "
            "or give an address such as postgresql://user@host/grid or sqlite:///grid.db."
        ) from None
    if time.monotonic() < _left_alone_until.get(url, 0):
        raise DatabaseError(f"{name_of(url)}: the database did not answer a moment ago.")
    started = time.monotonic()
    try:
        with engine.connect() as connection:
            started = math.inf
            if engine.name == "postgresql":
                connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{PATIENCE}s'")
            yield connection
    except sqlalchemy.exc.SQLAlchemyError as fault:
        if time.monotonic() - started >= PATIENCE:
            _left_alone_until[url] = time.monotonic() + 4 * PATIENCE
        reason = str(getattr(fault, "orig", None) or fault).strip().partition("\n")[0][:300]
        if address.password:
            reason = reason.replace(address.password, "***")
        raise DatabaseError(f"{name_of(url)}: the database failed ({reason}).") from None


def _parsed(url: str) -> "URL":
    """The URL as SQLAlchemy takes it. PostgreSQL gets psycopg and a time-out, unless told."""
    import sqlalchemy

    try:
        address = sqlalchemy.make_url(url)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        address = None
    # Part of a password with a bare @ would be taken for the host, which the driver then quotes.
    if address is None or (address.host and "@" in f"{address.host}{address.database}"):
        raise InputError(
            f"{name_of(url)} is not a database's address. Write it as "
            "postgresql://user:password@host:5432/grid, with %40 for an @ in the password."
        )
    if address.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        settings = {"connect_timeout": str(PATIENCE), **address.query}
        return address.set(drivername="postgresql+psycopg", query=settings)
    return address


@dataclass(frozen=True)
class Query:
    """A database together with the SELECT statement that gives a table of it."""

    url: str = field(repr=False)
    sql: str
    last_held: int | None = None
    """The time of the last reading held, in seconds from 1970. None on a first run."""
    key: str | None = None
    """For a table of many sites, the column that names them."""
    held: Mapping[str, int] = field(default_factory=dict)
    """The time of each site's own last reading."""

    def for_sites(self, key: str, held: Mapping[str, int]) -> "Query":
        """This query for a table of many sites, whose column `key` names them.

        `held` is the time of each site's last reading. `:since` follows the earliest of those,
        leaving out sites that are over three days behind the newest.
        """
        newest = max(held.values(), default=0)
        alive = (moment for moment in held.values() if moment > newest - _SILENT_FOR)
        return replace(self, last_held=min(alive, default=None), key=key, held=held)

    def rows(self, most_cells: int) -> "pd.DataFrame":
        """Run the query. Nothing is committed, and an answer past `most_cells` is refused.

        Sites that are new, or that speak again after a long silence, need older rows than the
        others. The query is run a second time for them alone.
        """
        # SQLite would make an empty database of a mistyped path.
        path = re.match(r"sqlite:///(?!file:)([^?]+)", self.url)
        if path and not Path(path[1]).exists():
            raise DatabaseError(f"{name_of(self.url)}: there is no such file. Check the path.")
        with connected(self.url) as connection:
            import pandas as pd
            import sqlalchemy

            # Every other colon, as in a cast or a time of day, is the query's own.
            pieces = re.split(r"(?<!:):since\b", self.sql.strip().removesuffix(";"))
            text = "(:since)".join(piece.replace(":", r"\:") for piece in pieces)
            statement = sqlalchemy.text(f"{text}\n")  # a last comment must not swallow what follows
            columns, rows = self._run(connection, statement, self.last_held, most_cells)
            titles = [name.casefold() for name in columns]
            if self.key and self.key.casefold() in titles and self.last_held and len(pieces) > 1:
                at = titles.index(self.key.casefold())
                known = {one: self.held.get(str(one), 0) for one in {row[at] for row in rows}}
                if behind := {one for one in known.keys() - {None} if known[one] < self.last_held}:
                    whole = statement.columns(*map(sqlalchemy.column, columns)).subquery("given")
                    theirs = whole.select().where(whole.c[at].in_(_untyped(behind)))
                    oldest = min(known[one] for one in behind) or None
                    rows = [row for row in rows if row[at] not in behind]
                    rows += self._run(connection, theirs, oldest, most_cells)[1]
        return pd.DataFrame.from_records(rows, columns=columns, coerce_float=True)

    def _run(
        self, connection: "Connection", statement: Any, last_held: int | None, most_cells: int
    ) -> tuple[list[str], list[tuple[Any, ...]]]:
        """A statement's column names and rows, with `:since` bound to a time in UTC, as text.

        PostgreSQL reads text as the type of the column that it is compared with, and SQLite keeps
        times as text anyway, so one spelling serves columns of every type.
        """
        since = _BEFORE_ANY_READING if last_held is None else last_held - OVERLAP
        zone = "+00:00" if connection.dialect.name == "postgresql" else ""  # else the server's own
        values = {"since": f"{datetime(1970, 1, 1) + timedelta(seconds=int(since))}{zone}"}
        result = connection.execute(statement, values, execution_options={"stream_results": True})
        columns, rows = list(result.keys()), list[tuple[Any, ...]]()
        for part in result.partitions(_ROWS_AT_ONCE):
            rows += map(tuple, part)
            if len(rows) * len(columns) > most_cells:
                raise InputError(
                    f"{name_of(self.url)}: the query gives more than the limit of {most_cells:,} "
                    "cells. Select fewer columns or a shorter time."
                )
        return columns, rows


def _untyped(values: Iterable[Any]) -> Any:
    """A list to bind, whose values the database takes as the type of the column beside them."""
    import sqlalchemy

    return sqlalchemy.bindparam("sites", list(values), sqlalchemy.types.NullType(), expanding=True)


def queried(source: Any, sql: str | None, last_held: int | None, option: str = "--query") -> Any:
    """A `Query` if the source is a database's URL, or a list of one. Any other source as it is.

    `last_held` is the time of the last reading held, in seconds from 1970, which sets `:since`.
    `option` is the one to ask for if `sql` is missing.
    """
    given = source if isinstance(source, list | tuple) else [source]
    if not (urls := [one for one in given if is_database(one)]):
        return source
    if len(given) > 1:
        raise InputError(f"{name_of(urls[0])}: give one database, with no files beside it.")
    if not sql:
        raise InputError(
            f"{name_of(urls[0])} is a database. Pass {option} with a statement such as "
            '"SELECT time, power FROM readings WHERE time >= :since".'
        )
    return Query(urls[0], sql, last_held)
