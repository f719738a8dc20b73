"""The files of `--blend`, into the history: one feed for each vendor, with a run for each issue."""

import re
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spancast.arrays import FloatArray, select
from spancast.calibration.knots import LEVELS, MEDIAN, NORMAL, SCORES
from spancast.errors import InputError
from spancast.history.history import History
from spancast.history.vintages import ALWAYS, BLEND_FEED, Vintages
from spancast.intake.grid import LONGEST_STEP
from spancast.intake.intake import Intake
from spancast.notes import Note, collected, tell
from spancast.options import ReadOptions
from spancast.quality.codes import is_fill_value
from spancast.quality.thresholds import SAME_LEVEL
from spancast.readings.cells.units import SHARES, WATTS, power_factor
from spancast.readings.forecast_columns import level_columns
from spancast.readings.forecasts import Forecasts
from spancast.readings.table.opening import tables_of

CHRONOS, ON_THE_HUB = "chronos-2", "amazon/chronos-2"
MAX_VENDORS = 8
"""Each is another expert to weigh, and a few months of outcomes cannot rank many."""
_NAMED = re.compile(r"([\w -]+)=(.+)")


class Vendor(NamedTuple):
    """One value of --blend: another forecaster's name, and the source of its forecasts."""

    name: str
    source: Any
    """A file or a frame."""
    is_named: bool
    """Whether the user gave the name. Otherwise it is a guess from the file's."""


def blend_entries(given: Any) -> tuple[list[str], list[Vendor]]:
    """Split the values of `blend` into texts, which can be saved as an option, and frames."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        several = given if isinstance(given, list | tuple) else [given]
        pairs = [("", one) for one in several if one is not None]
    texts, frames = [], []
    for name, source in pairs:
        if isinstance(source, str | PathLike):
            texts.append(f"{name}={source}" if name else str(source))
        else:
            frames.append(Vendor(str(name) or "vendor", source, bool(name)))
    return texts, frames


def chronos_source(blend: str) -> str | None:
    """Where the weights are, if this value of `--blend` names Chronos-2: the hub, or a folder."""
    name, _, folder = blend.partition("=")
    return (folder or ON_THE_HUB) if name.strip().lower() == CHRONOS else None


def vendors_in(entries: Iterable[str], folder: Path = Path()) -> list[Vendor]:
    """The files among the values of `--blend`, which are FILE, NAME=FILE or chronos-2."""
    vendors = []
    for entry in entries:
        named = None if (folder / entry).exists() else _NAMED.fullmatch(entry)
        if chronos_source(entry) is None:
            path = named[2] if named else entry
            name = named[1] if named else _name_of(path)
            vendors.append(Vendor(name, str(folder / path), bool(named)))
    return vendors


def _name_of(path: str) -> str:
    """A file's name without its endings and dates, which change from one delivery to the next."""
    stem = re.sub(
        r"(\.(csv|txt|tsv|xlsx?|ods|parquet|gz|bz2|xz|zip))+$", "", Path(path).name, flags=re.I
    )
    return re.sub(r"[\W_]*(\d{4}[\dTZ:_.-]*|\*)", "", stem).strip("_-. ") or "vendor"


def take_first_vendors(history: History, intake: Intake, vendors: list[Vendor]) -> None:
    """Take the vendors' files of a first fit. Unlike at an update, a bad one is refused."""
    names = [vendor.name for vendor in vendors]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f'--blend: two files go by the name "{twice}". Pass each as NAME=FILE.')
    if len(names) > MAX_VENDORS:
        raise InputError(f"--blend: there are {len(names)} files; the limit is {MAX_VENDORS}.")
    for name, source, _ in vendors:
        _take(history, intake, name, source)


def take_later_vendors(history: History, intake: Intake, vendors: list[Vendor]) -> bool:
    """Take vendors' new files, and say whether anything changed.

    A file that is late or bad gives a note, since it must not stop the forecast.
    """
    known = [feed.removeprefix(BLEND_FEED) for feed in history.feeds if feed.startswith(BLEND_FEED)]
    unsent = set(known) - {vendor.name for vendor in vendors}
    strangers = [vendor.name for vendor in vendors if vendor.name not in known]
    # A file under a new name is the one that is missing, if there is just one of each.
    missing = unsent.pop() if len(strangers) == len(unsent) == 1 else None
    changed = False
    for name, source, is_named in vendors:
        vendor = missing if missing and name in strangers and not is_named else name
        try:
            if vendor not in known and len(known) + len(strangers) > MAX_VENDORS:
                raise InputError(f"--blend: a model takes up to {MAX_VENDORS} vendors.")
            changed |= _take(history, intake, vendor, source)
        except (InputError, OSError) as fault:
            cause = Note.of_failure(fault).sentence
            tell(Note("vendor-unusable", f"{cause} This --blend file was left out."))
    return changed


def _take(history: History, intake: Intake, name: str, source: Any) -> bool:
    """Read one vendor's source into its feed, as quantiles of the site's periods in its unit.

    Only periods that a run covers whole, and that had not ended at its issue, are kept. Returns
    whether the feed changed.
    """
    place, period = source if isinstance(source, str) else f"--blend {name}", history.period
    with collected() as notes:  # the blend learns for itself how far to trust the band
        table = _read(source, place, history, intake)
    tell(*(note for note in notes if note.code in ("rows-unused", "clock-assumed")))
    step = table.step if table.step and table.step <= LONGEST_STEP else period
    table.rows.setdefault("issued", np.full(len(table.rows["time"]), ALWAYS))
    is_ahead = table.rows["time"] + step > table.rows["issued"]
    is_given = np.isfinite(table.rows["median"]) & ~is_fill_value(table.rows["median"])
    table.rows = select(table.rows, is_ahead & is_given)
    if not len(table.rows["time"]):
        raise InputError(f"{place} has no forecast of a period after its issue time. Check it.")
    table.drop_repeats()
    if intake.unit in WATTS and table.unit in SHARES:
        raise InputError(f"{place}: its values are shares. Give them in {intake.unit}.")
    knots = power_factor(table.unit, intake.unit, step) * _knots(table)
    (low, high), medians = history.envelope, knots[:, MEDIAN]
    if (
        history.generates
        and medians.max() <= 0
        and medians.mean() < low - SAME_LEVEL * (high - low)
    ):
        raise InputError(f"{place}: its power is negative. Give generation as positive.")

    titles, phase = [f"q{level:g}" for level in LEVELS], history.start % period + period // 2
    feed = history.feeds.setdefault(BLEND_FEED + name, Vintages(titles, period, phase))
    rows = table.averaged(dict(zip(titles, knots.T, strict=True)), step, history.start, period)
    rows["issued"] = np.where(rows["issued"] == ALWAYS, history.present_run(feed), rows["issued"])
    rows = select(rows, rows["time"] + period > rows["issued"])
    slots = (rows["time"] + period // 2 - feed.phase) // period
    changed = feed.merge(slots, rows["issued"], np.column_stack([rows[one] for one in titles]))
    if changed:
        history.cache.clear()
    return changed


def _read(source: Any, place: str, history: History, intake: Intake) -> Forecasts:
    """Read a vendor's source, which messages call `place`, on the site's clock.

    A delivery of one day may leave day and month in doubt. The order nearest the readings is taken.
    """
    files = tables_of(source, ReadOptions(tz=history.clock.zone))

    def read(order: str | None) -> Forecasts:
        options = ReadOptions(
            tz=history.clock.zone, where=intake.read_options.where, date_order=order
        )
        return Forecasts.read(files, place, options, takes_utc=True)

    try:
        return read(None)
    except InputError as fault:
        if "--date-order day-first or" not in fault.message:
            raise
    both = map(read, ("day-first", "month-first"))
    return min(both, key=lambda one: np.abs(one.rows["time"] - history.end).max())


def _knots(table: Forecasts) -> FloatArray:
    """A vendor's quantiles, at whatever levels, as quantiles at ours: shape (rows, `LEVELS`).

    They are interpolated and extrapolated linearly in the levels' standard normal quantiles. A
    point forecast, or a row with a quantile missing, gives its median at every level.
    """
    levels = level_columns(table.rows, table.coverage)
    scores = np.array([NORMAL.inv_cdf(level) for level in levels])
    values = np.column_stack([table.rows[title] for title in levels.values()])
    points = np.repeat(values[:, scores == 0], len(SCORES), axis=1)
    values = np.where(is_fill_value(values), np.nan, values)
    if len(scores) == 1:
        return points
    left = scores[1:-1].searchsorted(SCORES)
    share = (SCORES - scores[left]) / np.diff(scores)[left]
    knots = values[:, left] + share * np.diff(values)[:, left]
    return np.where(np.isnan(knots).any(axis=1, keepdims=True), points, knots)
