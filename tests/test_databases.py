"""Readings from a database and forecasts to one: SQLite, and PostgreSQL where one is started."""

import os
import secrets
from contextlib import contextmanager

import pandas as pd
import pytest
import sqlalchemy as sql
from saved_sites import FITTED, command, feed

import spancast as sc
from spancast import databases
from spancast.errors import InputError
from spancast.operation import archive, sending

SELECT = "SELECT feeder, time, load FROM readings WHERE time >= :since"
ODD = "O'Brien; DROP TABLE forecasts --"
ZONE = "Europe/Madrid"


class Database:
    def __init__(self, url):
        self.url, self.is_sqlite = url, url.startswith("sqlite")
        address = url.replace("postgresql:", "postgresql+psycopg:")
        self.engine = sql.create_engine(address, poolclass=sql.NullPool)

    def put(self, name, table):
        if self.is_sqlite:
            table = table.assign(time=table["time"].map(pd.Timestamp.isoformat))
        table.to_sql(name, self.engine, if_exists="append", index=False)

    def add(self, first, stop, feeders=("a", ODD)):
        """The feeders' readings, counted in hours from the end of the usual history."""
        for name in feeders:
            self.put("readings", rows(name, first, stop)[["feeder", "time", "load"]])

    def run(self, statement):
        with self.engine.begin() as connection:
            connection.execute(sql.text(statement))

    def forecasts(self):
        table = pd.read_sql("SELECT * FROM forecasts", self.engine)
        return in_utc(table).sort_values(["site", "issued", "time"], ignore_index=True)


def rows(name, first, stop):
    table = feed(len(name) % 2)[FITTED + first : FITTED + stop].tz_localize("UTC")
    return table.rename_axis("time").reset_index().assign(feeder=name)


def in_utc(table):
    stamps = {
        one: pd.to_datetime(table[one], utc=True).dt.as_unit("s") for one in ("issued", "time")
    }
    return table.assign(**stamps)


@contextmanager
def postgresql():
    if not (url := os.environ.get("SPANCAST_TEST_POSTGRESQL")):
        pytest.skip("SPANCAST_TEST_POSTGRESQL names no server; see scripts/test_postgresql.sh")
    name = f"test_{secrets.token_hex(6)}"
    with Database(url).engine.connect().execution_options(isolation_level="AUTOCOMMIT") as admin:
        admin.exec_driver_sql(f"CREATE DATABASE {name}")
        yield Database(f"{url.rpartition('/')[0]}/{name}")
        admin.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgresql"])
def db(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if request.param == "sqlite":
        yield Database(f"sqlite:///{tmp_path}/grid.db")
    else:
        with postgresql() as database:
            yield database


def listing(tmp_path, db, more=""):
    text = f'[defaults]\nkind = "load"\nhorizon = "6h"\ntz = "{ZONE}"\nid = "feeder"\n'
    (tmp_path / "sites.toml").write_text(f'{text}file = "{db.url}"\nquery = "{SELECT}"\n{more}')
    return "fleet", "sites.toml", "--out", "out", "--jobs", 1, "--pages", "none"


@pytest.fixture
def asked(monkeypatch):
    """How many rows each statement gave."""
    counts, run = [], databases.Query._run

    def counting(*arguments):
        counts.append(len((found := run(*arguments))[1]))
        return found

    monkeypatch.setattr(databases.Query, "_run", counting)
    return counts


def test_a_query_reads_as_the_same_rows_do_in_a_frame(db):
    db.add(-50, 0)
    query = "SELECT time, CAST(load AS numeric) AS load FROM readings WHERE time >= :since"
    query += " AND feeder LIKE 'a%' AND '10:00' <> ':x';"
    found, expected = sc.read(db.url, query=query, tz=ZONE), rows("a", -50, 0)
    assert list(found.table.index) == list(expected["time"])
    assert found.table["load"].tolist() == pytest.approx(expected["load"].tolist())


def test_reading_changes_nothing_and_faults_are_one_line(db):
    db.add(-5, 0)
    for query, message in [
        (None, "Pass query="),
        ("SELECT time FROM nowhere", "nowhere"),
        ("DELETE FROM readings", "the database failed"),
        ("SELECT time, load FROM readings WHERE load < -1e9", "has no rows"),
    ]:
        with pytest.raises(InputError, match=message) as caught:
            sc.read(db.url, query=query)
        assert "\n" not in str(caught.value)
    assert len(pd.read_sql("SELECT * FROM readings", db.engine)) == 10
    with pytest.raises(InputError, match="limit of 20 cells"):
        databases.Query(db.url, SELECT).rows(20)


def test_one_site_goes_from_database_to_database_and_asks_only_for_news(db, asked, capsys):
    db.add(-FITTED, 0, ["a"])
    db.put("weather", rows("a", -FITTED, 24)[["time", "temperature"]])
    weather = "--weather", db.url
    options = "--kind", "load", "--horizon", "6h", "--tz", ZONE, "--query", SELECT, *weather
    options += "--weather-query", "SELECT * FROM weather WHERE time >= :since"
    assert command("fit", db.url, *options, "--out", "a.spancast") == 0
    db.add(0, 2, ["a"])
    for _ in range(2):
        asked.clear()
        assert (
            command("update", "a.spancast", db.url, *weather, "--to", db.url, "--out", "f.csv") == 0
        )
        assert len(asked) == 2 and max(asked) <= 48
    assert len(sc.load("a.spancast").readings) == FITTED + 2
    written, table = in_utc(pd.read_csv("f.csv")), db.forecasts()
    pd.testing.assert_frame_equal(table[list(written)], written, check_dtype=False)

    # A new weather run revises the forecast of the same issue time.
    db.run("UPDATE weather SET temperature = temperature - 6")
    assert command("update", "a.spancast", *weather, "--to", db.url, "--out", "f.csv") == 0
    revised = pd.read_csv("f.csv")["median"].tolist()
    assert db.forecasts()["median"].tolist() == pytest.approx(revised)
    assert revised != written["median"].tolist() and set(table["site"]) == {"a"}


@pytest.mark.slow
def test_a_fleet_writes_what_it_missed_while_the_database_refused(db, tmp_path, asked, capsys):
    words = *listing(tmp_path, db, f'[groups]\nboth = ["a", "{ODD}"]\n'), "--to", db.url
    db.add(-FITTED, 0)
    assert command(*words) == 0
    first = db.forecasts()
    assert first["site"].value_counts().to_dict() == {"a": 6, ODD: 6, "both": 6}

    # For two hours the table cannot be written.
    db.run("ALTER TABLE forecasts RENAME TO kept")
    db.run("CREATE VIEW forecasts AS SELECT DISTINCT * FROM kept")
    for hour in (0, 1):
        db.add(hour, hour + 1)
        asked.clear()
        assert command(*words) == 1 and "next run will write them" in capsys.readouterr().err
        assert len(asked) == 1 and 2 * 24 <= asked[0] <= 2 * 26
    db.run("DROP VIEW forecasts")
    db.run("ALTER TABLE kept RENAME TO forecasts")
    pd.testing.assert_frame_equal(db.forecasts(), first)

    # A new feeder arrives with its past, and it has a column that the table lacks.
    db.add(2, 3)
    db.add(-FITTED, 3, ["new"])
    listing(tmp_path, db, f'[sites.new]\nquantiles = 0.1\n[groups]\nboth = ["a", "{ODD}"]\n')
    asked.clear()
    # SQLite compares these stamps as text, so it gives the whole of the day in which :since lies.
    assert (
        command(*words) == 0
        and asked[0] <= 3 * (48 if db.is_sqlite else 26)
        and asked[1:] == [FITTED + 3]
    )
    table = db.forecasts()
    assert table["site"].value_counts().to_dict() == {"a": 24, ODD: 24, "both": 24, "new": 6}
    assert set(table.dropna(subset="q0.1")["site"]) == {"new"}
    kept = in_utc(pd.read_csv("out/a/model.archive.csv"))
    assert table[table["site"] == "a"]["upper"].tolist() == pytest.approx(kept["upper"].tolist())


def test_one_command_goes_from_a_long_table_to_forecasts(db):
    db.add(-240, 0)
    options = "--kind", "load", "--tz", ZONE, "--id", "feeder", "--query", SELECT, "--to", db.url
    for _ in range(2):
        assert command("forecast", db.url, *options, "--out", "f.csv") == 0
    written = in_utc(pd.read_csv("f.csv")).rename(columns={"feeder": "site"})
    written = written.sort_values(["site", "time"], ignore_index=True)
    pd.testing.assert_frame_equal(db.forecasts()[list(written)], written, check_dtype=False)


def test_a_fleet_takes_weather_and_plans_from_the_database(db, tmp_path):
    db.add(-240, 0)
    db.put("weather", rows("a", -240, 24)[["time", "temperature"]])
    db.run('CREATE TABLE plans (feeder text, start text, "end" text, shift float)')
    more = f'weather = "{db.url}"\nweather_query = "SELECT * FROM weather WHERE time >= :since"\n'
    words = listing(tmp_path, db, f'{more}plans = "{db.url}"\nplans_query = "SELECT * FROM plans"')
    assert command(*words) == 0
    before = pd.read_csv("out/a/forecast.csv")["median"]
    db.run("INSERT INTO plans VALUES ('a', '2024-01-31T02:00Z', '2024-01-31T04:00Z', 100)")
    assert command(*words) == 0
    moved = pd.read_csv("out/a/forecast.csv")["median"] - before
    assert moved.round(1).tolist() == [0, 0, 100, 100, 0, 0]
    assert "temperature" in sc.load("out/a/model.spancast").site.history.ahead_names


def test_a_write_that_fails_part_way_leaves_nothing(db, monkeypatch):
    monkeypatch.setattr(sending, "_ROWS_AT_ONCE", 2)
    table = rows("a", 0, 6).assign(site="a", median=1.0)[["site", "time", "median"]]
    table = table.assign(issued=table["time"].iloc[0])
    sending.send_table(db.url, table[:1])
    with pytest.raises(databases.DatabaseError):
        sending.send_table(db.url, pd.concat([table, table[-1:]]).assign(median=2.0))
    assert db.forecasts()["median"].tolist() == [1]


def test_packed_parts_of_an_archive_are_sent_too(db, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "_PACKED_FROM_BYTES", 250)
    for hour in range(10):
        stamp = f"2024-05-01T{hour:02}:00:00"
        archive.keep(tmp_path / "m", f"issued,time,median\n{stamp},{stamp},{hour}\n".encode())
        if hour in (1, 9):
            sending.send_archives(db.url, {"m": tmp_path / "m"})
    assert list(tmp_path.glob("*.gz")) and db.forecasts()["median"].tolist() == list(range(10))


@pytest.mark.slow
def test_no_password_reaches_a_file_or_a_message(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with postgresql() as db:
        password = sql.make_url(db.url).password
        db.add(-FITTED, 0, ["a"])
        options = "--kind", "load", "--horizon", "6h", "--query", SELECT
        as_parameter = f"{db.url.replace(f':{password}', '')}?password={password}"
        assert command("forecast", as_parameter, *options, "--out", "f.html", "--to", db.url) == 0
        assert command("fit", db.url, *options, "--out", "m.spancast") == 0
        assert command("inspect", db.url, "--query", SELECT) == 0
        assert command(*listing(tmp_path, db)[:-2], "--to", db.url) == 0
        for wrong in (f"{password}x", f"x@{password}", f"x/{password}", f"x#{password}"):
            assert command("update", "m.spancast", db.url.replace(password, wrong)) == 2
        assert command("explain", "m.spancast", db.url) == 2
        assert command("update", "m.spancast", f"{db.url}_absent") == 2
        assert password not in repr(sc.LoadForecaster(weather=db.url))
    (tmp_path / "sites.toml").unlink()
    said = "".join(capsys.readouterr())
    assert password not in said and "password authentication failed" in said
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        assert password.encode() not in path.read_bytes(), path


def test_a_source_that_is_down_changes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    db = Database(f"sqlite:///{tmp_path}/grid.db")
    db.add(-FITTED, 0, ["a"])
    assert command(*(words := listing(tmp_path, db))) == 0
    before = (tmp_path / "out/a/forecast.csv").read_bytes()
    db.add(0, 60, ["a"])
    (tmp_path / "grid.db").rename(tmp_path / "away.db")
    assert command(*words) == 2 and "grid.db: there is no such file" in capsys.readouterr().err
    assert (tmp_path / "out/a/forecast.csv").read_bytes() == before
    (tmp_path / "away.db").rename(tmp_path / "grid.db")
    assert command(*words) == 0 and len(sc.load("out/a/model.spancast").readings) == FITTED + 60
