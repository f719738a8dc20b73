"""Market prices and imbalance costs, read from a user's tables and looked up for any period.

Each column keeps its own step, so an hourly day-ahead price can stand beside a quarter-hour
imbalance price, in one file or in two. Every price is converted to money for one MWh.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from spancast.arrays import HOUR, MINUTE, FloatArray, IntArray
from spancast.errors import InputError
from spancast.options import ReadOptions
from spancast.quality.codes import is_fill_value
from spancast.readings.cells import names
from spancast.readings.cells.dates import NO_TIME
from spancast.readings.cells.units import WATTS, canonical
from spancast.readings.table.opening import tables_of
from spancast.readings.time.roles import Roles, names_an_end
from spancast.readings.time.wall_clock import Hints, read_times
from spancast.readings.timed import Timed, with_times

_SAMPLED_EVERY = 5 * MINUTE
"""The shortest step of any market, and so the one at which prices are averaged."""
_NEIGHBOURS = 25
"""How many prices around one show its column's step, which changes when a market's does."""
_IN_FEW_ROWS = 0.6
"""A column that fills under this share of the rows has a longer step than its table."""
_CLOCK_CHANGE = 25 / 24
"""A daily price holds this much longer on the day when the clocks go back."""

# How each price is headed, in lower case. Besides the plain names these are the ones of:
#   ENTSO-E   "Day-ahead Price"; "- Imbalance Price" for a deficit and "+ ..." for an excess
#   TenneT    "Price Shortage", "Price Surplus"; earlier "Consume" or "Afnemen", "Feed", "Invoeden"
#   Germany   "reBAP unterdeckt", "reBAP ueberdeckt"; SMARD's "Deutschland/Luxemburg"
#   Elexon    "System Buy Price", "System Sell Price"
_HEADERS = {
    "day-ahead": r"day ?ahead|\bda\b|\bspot|\bepex\b|^(deutschland|germany)/luxemb",
    "short": r"\bshort(age)?\b|\bdeficit\b|(^|/ )(-|negative) imbalance|system ?buy|\bsbp\b"
    r"|unterdeckt|take from system|^(consume|afnemen)\b",
    "long": r"\blong\b|\bsurplus\b|\bexcess\b|(^|/ )(\+|positive) imbalance|system ?sell|\bssp\b"
    r"|(ü|ue)berdeckt|feed into system|^(feed|invoeden)\b",
    "imbalance": r"imbalance|system ?price|\brebap\b|ausgleichsenergiepreis|onbalansprijs",
}
_NO_PRICE = r"cost|volume|forecast|expected|[(\[][kmg]wh?[)\]]"
_PER_ENERGY = re.compile(r"([^\s(\[_/]*)\s*(?:/|[ _]per[ _]|_)\s*([kmg]wh)(?![a-z])", re.IGNORECASE)
_HUNDREDTHS = r"(eur[o-]?|€|us)?(c|cts?|cents?|¢)(€|eur)?|p|pence|gbx|[øöo]re|rp\.?"
_CURRENCIES = {"€": "EUR", "£": "GBP", "$": "USD"}
_CURRENCY = re.compile(r"[€£$]|(?<![a-z])(eur|gbp|usd|aud|chf|dkk|nok|sek|pln|czk|huf|ron)", re.I)


@dataclass(frozen=True)
class Price:
    """One price over time, in money for one MWh. Each value holds from its start to its end."""

    starts: IntArray
    ends: IntArray
    values: FloatArray

    def at(self, moments: IntArray) -> FloatArray:
        """The price at each moment, or NaN where none holds."""
        rows = self.starts.searchsorted(moments, "right") - 1
        return np.where((rows >= 0) & (moments < self.ends[rows]), self.values[rows], np.nan)


class _PriceTable:
    """One file of prices. Stamps that name no zone are taken to be in `zone`, the site's."""

    def __init__(self, source: Any, zone: str | None) -> None:
        options = ReadOptions(tz=zone)
        timed = with_times(tables_of(source, options), options)
        self.name = timed.table.log.name
        self._frame = frame = timed.numbers_by_time().sort_values("time", kind="stable")
        self._lengths = _stated_lengths(timed)
        self.titles = [str(title) for title in frame if title not in ("time", "issued")]
        self._units = {title: timed.table.units.get(title, "") for title in self.titles}

    def unit(self, title: str) -> str:
        """The text in which a column's unit may be stated: its header, or a row of units."""
        return f"{title} {self._units[title]}"

    def price(self, title: str) -> Price:
        """A column's prices in money for one MWh, each with the span of time for which it holds.

        A price holds until its row's stated end, or else for the median spacing of the prices near
        it, so that a gap stays a gap. Of several issues for one time, the latest counts. A logger's
        code, such as -9999, is no price.
        """
        rows = self._frame.dropna(subset=title)
        rows = rows[~is_fill_value(rows[title].to_numpy())]
        repeats = rows.drop_duplicates(["time", title])["time"].duplicated()
        if "issued" not in rows and repeats.any():
            raise InputError(
                f"{self.name}: {names.quoted(title)} has several prices for the same time. "
                "Keep the rows of one market and one auction."
            )
        rows = rows.drop_duplicates("time", keep="last")
        if rows.empty:
            raise InputError(f"{self.name}: {names.quoted(title)} is empty. Add its prices.")
        starts = rows["time"].to_numpy(np.int64)
        gaps = pd.Series(np.append(np.diff(starts), np.nan))
        step = gaps.rolling(_NEIGHBOURS, 1, center=True).quantile(0.5, "lower").fillna(HOUR)
        stated = self._lengths.reindex(rows.index).to_numpy()
        # A row's end is not that of a price which stands only in the first of several rows.
        is_coarser = len(rows) < _IN_FEW_ROWS * len(self._frame)
        held = np.fmax(step, stated) if is_coarser else np.where(stated > 0, stated, step)
        held = np.where(gaps <= _CLOCK_CHANGE * held, gaps, held).astype(np.int64)
        return Price(starts, starts + held, rows[title].to_numpy() * per_mwh(self.unit(title)))


def _stated_lengths(timed: Timed) -> "pd.Series[float]":
    """The seconds for which each line holds, where a column gives its end."""
    table, times = timed.table, timed.times
    lengths = np.full(len(table), times.length or np.nan, float)
    for at in (at for at in timed.roles.unused if names_an_end(table.names[at])):
        ends = read_times(table, Roles(at, {}), Hints(times.date_order)).wall
        lengths = np.where(ends == NO_TIME, lengths, ends - times.wall)
    return pd.Series(lengths).groupby(table.places).first()


def per_mwh(unit: str) -> float:
    """The factor from a unit such as ct/kWh to whole money for one MWh. It is 1 without a unit."""
    if not (found := _PER_ENERGY.search(unit)):
        return 1
    money = 0.01 if re.fullmatch(_HUNDREDTHS, found[1], re.IGNORECASE) else 1
    return money * WATTS["MW"] / WATTS[canonical(found[2]).removesuffix("h")]


def _find(tables: list[_PriceTable], price: str) -> tuple[_PriceTable, str] | None:
    """The table and title of the one column that holds a price, or None if no column does.

    `price` is "day-ahead", "short", "long" or "imbalance". Two such columns are refused.
    """
    found = []
    for table in tables:
        for title in table.titles:
            words = re.sub(r"[\s_]+|(?<=\w)-(?=\w)", " ", title.lower()).lstrip("' ")
            if re.search(_HEADERS[price], words) and not re.search(_NO_PRICE, words):
                found.append((table, title))
    if len(found) > 1:
        both = names.listed([title for _, title in found[:2]], " and ")
        raise InputError(
            f"{found[1][0].name}: {both} could be the same price. Rename or remove one."
        )
    return found[0] if found else None


@dataclass(frozen=True)
class Prices:
    """Several prices, each at its own step."""

    columns: Sequence[Price]

    @classmethod
    def read(cls, source: Any, titles: Sequence[str], zone: str | None) -> Self:
        """The named columns of a table. `zone` is the site's."""
        table = _PriceTable(source, zone)
        places = [names.require(title, table.titles, table.name) for title in titles]
        return cls([table.price(table.titles[at]) for at in places])

    @classmethod
    def of_market(cls, source: Any, zone: str | None) -> Self:
        """The day-ahead price, and the imbalance prices of being short and of being long.

        `source` is a table or a list of them, since publishers give the prices in separate files.
        Files with the same columns, such as one for each year, are read as one.
        """
        alike: dict[tuple[str, ...], list[Any]] = {}
        for one in source if isinstance(source, list | tuple) else [source]:
            for table in tables_of(one, ReadOptions(tz=zone)):
                alike.setdefault(tuple(table.names), []).append(table)
        tables = [_PriceTable(files, zone) for files in alike.values()]
        day_ahead, short, long = (_find(tables, price) for price in ("day-ahead", "short", "long"))
        if not (short and long):
            # One side's imbalance price is not that of both. A lone "short" may be a cost.
            single = _find(tables, "imbalance")
            short = long = None if single in (short, long) else single
        place = " with ".join(table.name for table in tables)
        if not (day_ahead and short and long):
            raise InputError(
                f"{place} has no {'imbalance' if day_ahead else 'day-ahead'} price. Give another "
                "file too, or name the columns day_ahead and imbalance, or day_ahead, short "
                "and long."
            )
        columns = day_ahead, short, long
        stated = filter(None, (_CURRENCY.search(table.unit(title)) for table, title in columns))
        if len(currencies := {_CURRENCIES.get(one[0], one[0].upper()) for one in stated}) > 1:
            raise InputError(
                f"{place}: the prices are in {' and '.join(sorted(currencies))}. "
                "Give them in one currency."
            )
        return cls([table.price(title) for table, title in columns])

    @property
    def step(self) -> int:
        """The seconds for which the most changeable of the prices holds."""
        return min(int((price.ends - price.starts).min()) for price in self.columns)

    def over(self, starts: IntArray, period: int) -> FloatArray:
        """The mean of each price over the `period` seconds from each of the `starts`.

        The result has the shape of `starts`, with a last axis for the prices. It is NaN where any
        part of a period has no price.
        """
        moments = starts[..., None] + np.arange(0, period, _SAMPLED_EVERY)
        return np.stack([price.at(moments).mean(axis=-1) for price in self.columns], axis=-1)
