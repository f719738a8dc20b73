"""The reader's results: a site's readings, and the format by which its next file is read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from spancast.arrays import FloatArray, IntArray
from spancast.options import ReadOptions
from spancast.readings.log import Log


@dataclass(frozen=True)
class Habits:
    """How a site's files are written, so that the next is read alike, however short it is.

    Every field is plain JSON: store `dataclasses.asdict(habits)`, and restore `Habits(**stored)`.
    """

    column: str
    step: int
    """Seconds between the latest readings."""
    last: int | None = None
    """The start of the latest reading, in seconds from 1970: UTC, or the plain clock's own."""
    zone: str | None = None
    """The zone of the readings' index; None for a plain clock."""
    clock: str | None = None
    """The zone in which the file wrote its stamps, if the file or its publisher stated one."""
    stamps: str = "start"
    date_order: str | None = None
    decimal: str | None = None
    unit: str | None = None
    """The unit as the file or --unit gave it, which may be one of energy."""
    negated: bool = False
    """Whether generation is metered as negative."""
    stated_unit: str | None = None
    """The unit that the file gave, which --unit may have overruled."""
    time_columns: Sequence[str] = ()
    others: Sequence[str] = ()
    """The file's other columns of numbers."""
    total_at: int | None = None
    """Where the readings are a meter's running total, the start of the row with the latest."""
    total_row: dict[str, float] = field(default_factory=dict)
    """That row, from which the next file's first difference is taken."""
    large_step: float = 0.0
    """A large rise of the total in one step, by which resets and roll-overs are told."""

    def __post_init__(self) -> None:
        for name in ("time_columns", "others"):  # JSON gives lists
            object.__setattr__(self, name, tuple(getattr(self, name)))


@dataclass(frozen=True)
class Readings:
    """One site's readings, with the other columns of their table.

    `table` has float columns, and a sorted, unique index that gives each reading's start. The index
    is in the site's zone, or has none for a plain clock. Gaps are absent rows or NaN. Rows with
    other values and no reading are kept: at the end of a file they are the future.
    """

    table: pd.DataFrame
    column: str
    """The column of `table` that holds the readings, as power (never energy in each step)."""
    durations: IntArray
    """The length of each row's reading in seconds: the file's step, which may change part-way."""
    unit: str | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    """The options that read the site's next file in the same way, however short it is."""
    name: str = "readings"
    """What messages call the source."""
    habits: Habits | None = None
    """Pass this as `like` to read the site's next file."""
    places: IntArray | None = None
    """Where each row stood in the source; `log.at` puts one into words."""
    log: Log | None = None
    """What the reader repaired or set aside."""
    publisher: str | None = None
    """Whose conventions were applied."""
    units: dict[str, str] = field(default_factory=dict)
    """Units that the source gave apart from the names in `table`."""
    stamps: str = "start"
    """What the source's stamps named: "start", "end" or "number"."""
    unfinished: int | None = None
    """The row of the reading with which the source ended, if no line end came after it. It may
    have been cut short, if the file was still being written."""
    absent: tuple[str, ...] = ()
    """Needed columns that the source did not have, and that `table` holds as blanks."""
    every_row: tuple[IntArray, dict[str, FloatArray]] | None = None
    """The starts and the needed columns of all rows, if some lay between those of `table`."""

    @cached_property
    def starts(self) -> IntArray:
        """The index in seconds from 1970: UTC, or the plain clock's own."""
        return self.table.index.to_numpy("datetime64[s]").view(np.int64)


def could_be_cut_from(value: float, whole: float) -> bool:
    """Whether `value` could be `whole` cut off part-way through its digits, as 12 is of 1234.5."""
    short, long = (f"{number + 0.0:.12g}".replace(".", "") for number in (value, whole))
    return len(short) < len(long) and long.startswith(short if value else ("0", "-0"))
