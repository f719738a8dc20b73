"""The files of `--blend`, into the history: one feed for each vendor, with a run for each issue."""

import math
import re
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from spancast.arrays import FloatArray, IntArray
from spancast.calibration.knots import LEVELS, NORMAL, SCORES
from spancast.errors import InputError
from spancast.history.history import History
from spancast.history.vintages import ALWAYS, BLEND_FEED, Vintages, newest_run
from spancast.intake.intake import Intake
from spancast.intake.vendor_table import VendorTable
from spancast.notes import Note, tell
from spancast.quality.codes import is_fill_value
from spancast.readings.forecast_columns import band_levels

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
        _merge(history, name, _runs(history, intake, name, source))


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
            changed |= _merge(history, vendor, _runs(history, intake, name, source))
        except (InputError, OSError) as fault:
            cause = Note.of_failure(fault).sentence
            tell(Note("vendor-unusable", f"{cause} This --blend file was left out."))
    return changed


def _merge(history: History, name: str, runs: tuple[IntArray, IntArray, FloatArray]) -> bool:
    """Merge a vendor's period starts, issue times and quantiles into its feed; say if that changed.

    Rows without issue times are dated to the present, if the feed already has dated runs.
    """
    empty = Vintages(
        [f"q{level:g}" for level in LEVELS],
        history.period,
        history.start % history.period + history.period // 2,
    )
    feed = history.feeds.setdefault(BLEND_FEED + name, empty)
    starts, issued, knots = runs
    if feed.has_runs and (issued == ALWAYS).all():  # or else every older run would hide it
        issued = np.full(len(issued), max(newest_run(feed), int(history.floor(history.end))))
        coming = starts + history.period > issued
        starts, issued, knots = starts[coming], issued[coming], knots[coming]
    changed = feed.merge((starts + history.period // 2 - feed.phase) // feed.step, issued, knots)
    if changed:
        history.cache.clear()
    return changed


def _runs(
    history: History, intake: Intake, name: str, source: Any
) -> tuple[IntArray, IntArray, FloatArray]:
    """Read a vendor's file as the site's periods: their starts, issue times and quantiles.

    The quantiles are (periods, `LEVELS`). Only periods that a run covers whole are kept.
    """
    place = str(source) if isinstance(source, str) else f"--blend {name}"
    table = VendorTable(source, place, history, intake)
    knots = _knots(table.columns, table.coverage)
    # What a run says of periods that had ended is no forecast.
    kept = ~np.isnan(knots).any(axis=1) & (table.times + table.step > table.issued)
    if not kept.any():
        raise InputError(f"{place} has no forecast of a period after its issue time. Check it.")
    return _by_period(history, table.times[kept], table.issued[kept], knots[kept], table.step)


def _by_period(
    history: History, times: IntArray, issued: IntArray, knots: FloatArray, step: int
) -> tuple[IntArray, IntArray, FloatArray]:
    """A vendor's rows as means over the site's periods: their starts, issue times and quantiles.

    `knots` has each row's quantiles, and `step` is a row's seconds. Rows are cut into pieces that
    fit both that step and the period. Only whole periods are kept.
    """
    piece = math.gcd(step, history.period)
    pieces = pd.DataFrame(np.repeat(knots, step // piece, axis=0))
    pieces["issued"] = np.repeat(issued, step // piece)
    pieces["time"] = np.add.outer(times, np.arange(0, step, piece)).ravel()
    pieces = pieces.drop_duplicates(["issued", "time"], keep="last")
    periods = pieces.assign(time=history.floor(pieces["time"].to_numpy())).groupby(
        ["time", "issued"]
    )
    means = periods.mean()[periods.size() == history.period // piece]
    starts, runs = (means.index.get_level_values(at).to_numpy() for at in (0, 1))
    return starts, runs, means.to_numpy()


def _knots(columns: dict[str, FloatArray], coverage: float | None) -> FloatArray:
    """A vendor's quantiles, at whatever levels, as quantiles at ours: shape (rows, `LEVELS`).

    They are interpolated and extrapolated linearly in the levels' standard normal quantiles. A
    point forecast, or a row with a quantile missing, gives its median at every level.
    """
    levels = {float(name[1:]): name for name in columns if name.startswith("q")} | {0.5: "median"}
    if coverage:
        levels |= zip(band_levels(coverage), ("lower", "upper"), strict=True)
    scores = np.array([NORMAL.inv_cdf(level) for level in sorted(levels)])
    values = np.column_stack([columns[levels[level]] for level in sorted(levels)])
    values = np.where(is_fill_value(values), np.nan, values)
    points = np.repeat(values[:, scores == 0], len(SCORES), axis=1)
    if len(scores) == 1:
        return points
    left = scores[1:-1].searchsorted(SCORES)
    share = (SCORES - scores[left]) / np.diff(scores)[left]
    knots = values[:, left] + share * np.diff(values)[:, left]
    return np.where(np.isnan(knots).any(axis=1, keepdims=True), points, knots)
