"""The conversion of readings to mean power, in one unit and with generation positive."""

from typing import Any

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.errors import InputError
from spancast.readings.cells import units
from spancast.readings.cells.names import quoted
from spancast.readings.log import Log
from spancast.readings.table import statements
from spancast.readings.timed import Timed

_OWN_USE = 60_000
"""No turbine draws more watts than this while it stands."""


def unit_of(timed: Timed, at: int | None) -> tuple[str | None, str | None]:
    """The unit of the readings in column `at`, and the one that the file states for them, if any.

    The first comes from --unit, the site's earlier files, this file, or its publisher, in that
    order. A publisher that is known to write MWh for MW overrules the file.
    """
    stated = None if at is None else _stated_unit(timed, at)
    like, publisher = timed.like, timed.publisher
    if timed.options.unit:
        return units.canonical(timed.options.unit), stated
    if like and stated in (None, like.stated_unit):
        return like.unit or publisher.unit, stated
    if publisher.mislabels and units.is_energy(stated):
        timed.table.log.note(f"{publisher.name} writes {stated} for power")
        return publisher.unit, stated
    return stated or publisher.unit, stated


def _stated_unit(timed: Timed, at: int) -> str | None:
    """The unit that the file gives for a column. One unlike the earlier files' is refused."""
    table, like, in_cells = timed.table, timed.like, timed.values.units.get(at, frozenset())
    name = f"{table.log.name}: {quoted(table.names[at])}"
    if len(in_cells) > 1:
        raise InputError(f"{name} mixes {' and '.join(sorted(in_cells))}. Give it one unit.")
    if like and not like.unit:
        return None  # a site that has no unit stays on the scale of its first file
    stated = next(iter(in_cells), None) or statements.unit_of(table, at, timed.keys)
    beside = statements.next_to(table, at)
    others = units.bracketed(table.names[at])[1], beside
    stated = stated or next((one for one in others if one in units.OF_CURRENT), None)
    is_known = beside and (units.is_electric(beside) or beside in units.OF_CURRENT)
    if is_known and stated and beside != stated and not timed.options.unit:
        raise InputError(
            f"{name} is in {stated} by its name, and in {beside} by the column beside it. "
            "Mend one of them, or pass --unit."
        )
    if like and stated:
        fitting = {like.unit, like.stated_unit}
        if "power" in table.done.get(table.names[at], ()):
            fitting.add(units.as_power(like.unit)[0])
        if stated not in fitting:
            raise InputError(
                f"{name} is in {stated}, and the site's readings were in {like.unit}. "
                f"Export it in {like.unit}, or fit the site anew."
            )
    return stated


def scale_of(unit: str | None, durations: Any, is_total: bool) -> Any:
    """The factor from a file's numbers to mean power, for readings that last `durations` seconds.

    `is_total` says that they are differences of a running total, and so energy whatever the unit.
    """
    factor = units.as_power(unit)[1]
    return factor * HOUR / durations if is_total or units.is_energy(unit) else factor


def to_power(
    readings: FloatArray, durations: IntArray, unit: str | None, is_total: bool, log: Log
) -> bool:
    """Turn the readings into mean power, in place. Returns whether they needed converting."""
    power, factor = units.as_power(unit)
    if units.is_energy(unit):
        log.note(f"energy in each step ({unit}) was turned into mean power ({power})")
    elif factor != 1:
        log.note(f"{unit} was turned into {power}")
    elif not is_total:
        return False
    readings *= scale_of(unit, durations, is_total)
    return True


def is_metered_negative(readings: FloatArray, durations: IntArray, unit: str | None) -> bool:
    """Whether these are generation with the sign of a load, and not a turbine that stands idle.

    A day or more of readings must be almost wholly negative. They then count as generation if they
    are larger than a turbine's own use, or if for three days they swing smoothly between about zero
    and their peak. Own use is small and flits about.
    """
    if not np.fmin.reduce(readings) < -max(np.fmax.reduce(readings), 0):
        return False
    known = readings[~np.isnan(readings)]
    low, high = np.quantile(known, [0.01, 0.99])
    if len(known) < 24 or durations.sum() < DAY or high > -0.1 * low or low >= 0:
        return False
    if -low * units.WATTS.get(units.as_power(unit)[0] or "", 0) > _OWN_USE:
        return True
    roughness = np.abs(np.diff(known)).mean() / np.abs(known - known.mean()).mean().clip(1e-300)
    return bool(roughness < 0.6 and high > 0.1 * low and durations.sum() >= 3 * DAY)
