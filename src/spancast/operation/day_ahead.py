"""The day-ahead file: tomorrow's rows, from the last forecast that was issued by the gate.

A trader bids from it, so it must not change once the auction's gate has closed. The gate is closed
when a later forecast has been issued, or when the real clock has passed it.
"""

import csv
import io
from collections.abc import Callable, Mapping
from pathlib import Path
from time import time

import numpy as np

from spancast.arrays import DAY, HOUR, MINUTE, Columns, select
from spancast.history.clock import Clock
from spancast.methods.schedule import is_day_ahead_row
from spancast.operation.folder import DAY_AHEAD, MODEL
from spancast.storage.atomic import replacing
from spancast.storage.tables import text_cell


def day_ahead_path(model: str | Path) -> Path:
    """farm.day-ahead.csv beside farm.spancast, or day-ahead.csv in a site's folder."""
    name = Path(model).name
    own = DAY_AHEAD if name == MODEL else f"{name.removesuffix('.spancast')}.{DAY_AHEAD}"
    return Path(model).with_name(own)


def keep_day_ahead(
    model: str | Path,
    rows: Columns,
    clock: Clock,
    gate: str,
    as_csv: Callable[[Columns], bytes],
    unreconciled: Columns | None = None,
) -> None:
    """Put a forecast's rows for tomorrow in the model's day-ahead file, if the gate is still open.

    `gate` is a local time such as "11:00". A hidden file holds the earliest issue time that may
    still replace the rows. The caller holds the model's lock.

    `as_csv` turns rows into the file's bytes. If the day's first run comes only after the gate, a
    site's reconciled rows still take the place of the `unreconciled` ones that it has just written.
    """
    path = day_ahead_path(model)
    marker, issued = path.with_name(f".{path.name}.from"), int(rows["issued"][0])
    earliest = int(marker.read_bytes()) if marker.exists() else None
    today = int(clock.local(issued)) // DAY * DAY
    hours, minutes = map(int, gate.split(":"))
    closes, delivered = clock.moment(today + np.array([hours * HOUR + minutes * MINUTE, 2 * DAY]))
    # The real clock says nothing about a replay of the past, or about a clock without a zone.
    has_bid = earliest is not None and earliest >= clock.moment(np.array(today))
    is_past = has_bid and clock.zone and closes + MINUTE <= time() < delivered
    if earliest is not None and issued < earliest:
        return
    kept = is_day_ahead_row(rows["issued"], rows["time"], clock, gate)
    if is_past and unreconciled and path.exists() and path.stat().st_mtime >= closes + MINUTE:
        is_past = path.read_bytes() != as_csv(select(unreconciled, kept))
    if issued <= closes and not is_past:
        with replacing(path) as file:
            file.write(as_csv(select(rows, kept)))
    if (next_earliest := min(issued, int(closes) + 1)) != earliest:
        with replacing(marker) as file:
            file.write(str(next_earliest).encode())


def joined_tables(tables: Mapping[str, bytes]) -> bytes:
    """Many sites' CSV tables as one, which begins with the column `site`."""
    rows = []
    for name, table in tables.items():
        site = next(csv.reader([text_cell(name)]))[0]
        own = csv.DictReader(io.StringIO(table.decode()))
        rows += [{"site": site} | row for row in own]
    columns = dict.fromkeys(name for row in rows for name in row if name != "source")
    writer = csv.DictWriter(text := io.StringIO(), [*columns, "source"], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()
