"""Take plans: the capacity in service, limits, setpoints, switching and costs.

Each value holds over a span, whatever its step and the site's, and in the unit that its name
states. Plans come as columns beside the readings, or as a table of spans.
"""

import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.errors import InputError
from spancast.history.history import History
from spancast.history.plans import END, ISSUED, LIST, START, VALUE, Plan
from spancast.history.regrid import averaged
from spancast.history.vintages import ALWAYS, Feed
from spancast.intake.delivery import Delivery
from spancast.notes import Note, tell
from spancast.options import ForecastOptions
from spancast.quality.codes import is_sentinel
from spancast.quality.units import cap_unit, is_out_of_scale, zero_means_none
from spancast.readings.cells.units import SHARES, WATTS, as_power, canonical, power_factor
from spancast.readings.plans import PlanTable
from spancast.readings.prices import per_mwh

_CAPS = (Feed.AVAILABLE, Feed.LIMIT, Feed.CURTAILED)
"""The plans that are an upper bound on power."""


def cost_columns(options: ForecastOptions) -> list[str]:
    """Those of the two imbalance costs that are names of columns, not numbers."""

    def is_number(text: str) -> bool:
        return bool(np.isfinite(pd.to_numeric(text, errors="coerce")))

    return list(dict.fromkeys(cost for cost in options.imbalance_costs if not is_number(cost)))


def plan_columns(options: ForecastOptions) -> dict[str, list[str]]:
    """The columns of the readings' table that hold plans, by the name of their feed."""
    named = zip(_CAPS, (options.available, options.limit, options.curtailed), strict=True)
    caps = {feed: [name] if isinstance(name, str) else [] for feed, name in named}
    return caps | {Feed.COSTS: cost_columns(options)}


@dataclass(frozen=True)
class PlantSize:
    """What turns a plan's numbers into the readings' unit."""

    full: float
    """The plant's full power: its capacity, or else its highest reading."""
    unit: str | None

    @classmethod
    def of(cls, history: History, options: ForecastOptions, unit: str | None) -> Self:
        """A site's full power and unit. Without a capacity, that is its highest reading.

        Before a first fit's readings are taken, the usual highest of them stands in.
        """
        highest = max(history.envelope[1], float(history.highest(history.end)))
        return cls(options.capacity or highest, unit)

    def factor(self, unit: str | None, step: int) -> float:
        """From a plan's stated unit, which may be energy over `step` seconds. 1 if it has none."""
        if unit is None:
            return 1
        share = SHARES.get(unit.lower())
        return share * self.full if share else power_factor(canonical(unit), self.unit, step)

    def converts(self, unit: str | None) -> bool:
        """Whether a plan's stated unit settles what its numbers mean."""
        is_power = as_power(canonical(unit or ""))[0] in WATTS and self.unit in WATTS
        return is_power or (unit or "").lower() in SHARES

    def refuse_other_unit(
        self, place: str, plan: FloatArray, readings: FloatArray, earlier: FloatArray, feed: str
    ) -> None:
        """Refuse a cap with no stated unit that is plainly not in the readings' unit.

        `plan` has its values, `readings` those beside them, and `earlier` its values taken before.
        `feed` is the kind of cap, and `place` names it in the message.
        """
        if looks := cap_unit(plan, readings, self.full, earlier, feed != Feed.AVAILABLE):
            raise InputError(
                f"{place} reaches {np.nanmax(plan[~is_sentinel(plan)]):g} where the plant gives "
                f"{self.full:g}, so it looks like {looks}. Give it in the readings' unit, or state "
                "its unit in its name, such as (kW) or (%)."
            )


@dataclass
class PlanColumn:
    """One plan column of a delivery, as spans in the readings' unit. NaN is a blank cell."""

    feed: str
    at: int
    """Its position among the feed's columns."""
    starts: IntArray
    lengths: IntArray
    values: FloatArray

    def take(self, history: History, full: float) -> bool:
        """Average this column onto its feed's grid, and return whether the feed changed.

        `full` is the plant's full power. A blank cell erases an earlier cap. A --curtailed setpoint
        counts as known only after its step, and any other plan as always known.
        """
        feed, given = history.feeds[self.feed], ~np.isnan(self.values)
        origin, is_cap = feed.phase - feed.step // 2, self.feed in _CAPS
        rows = self.starts[given], self.lengths[given], self.values[given]
        # Where a cap covers part of a step, the plant has its full power for the rest.
        slots, means = averaged(*rows, origin, feed.step, full if is_cap else None)
        changed = False
        if is_cap:
            blank = self.starts[~given], self.lengths[~given], np.zeros(np.count_nonzero(~given))
            cancelled = np.setdiff1d(averaged(*blank, origin, feed.step)[0], slots)
            changed = feed.erase(cancelled, self.at)
        table = np.full((len(slots), len(feed.names)), np.nan)
        table[:, self.at] = means
        is_hindsight = self.feed == Feed.CURTAILED
        issued = origin + (slots + 1) * feed.step if is_hindsight else ALWAYS
        return feed.merge(slots, issued, table) | changed


def plans_beside(history: History, delivery: Delivery, size: PlantSize) -> list[PlanColumn]:
    """The plan columns that a delivery has. One in a wrong unit is refused."""
    file, found = delivery.file, []
    if history.fixed_limit and history.fixed_limit <= 1 and size.full > 2:
        limit = np.array([history.fixed_limit])
        size.refuse_other_unit("--limit", limit, limit * np.nan, limit, Feed.LIMIT)
    for name in (*_CAPS, Feed.COSTS):
        for at, title in enumerate(history.feeds[name].names if name in history.feeds else ()):
            if title not in delivery.columns or not len(delivery.starts):
                continue
            unit = file.units.get(title) if file and name in _CAPS else None
            cells, place = delivery.columns[title], f'{delivery.name}: "{title}"'
            if name in _CAPS and zero_means_none(cells, delivery.values, size.full):
                raise InputError(
                    f"{place} is zero or less for much of the time that the plant ran, and zero "
                    "means a full stop. Leave the cell blank where nothing holds the plant back."
                )
            if name in _CAPS and not size.converts(unit):
                earlier = history.feeds[name].values
                size.refuse_other_unit(place, cells, delivery.values, earlier, name)
            starts, lengths, values = _spans_of(delivery, title)
            values = np.where(is_sentinel(values), np.nan, values)
            values *= size.factor(unit, int(lengths[-1]) if len(lengths) else HOUR)
            if name == Feed.COSTS:
                values *= _cost_factor(title, history.feeds[name].names)
            found.append(PlanColumn(name, at, starts, lengths, values))
    return found


def _cost_factor(title: str, titles: list[str]) -> float:
    """From one imbalance cost's unit to the first's, if both titles state one, such as ct/kWh.

    A bid depends only on the ratio of the two costs.
    """
    are_stated = all("wh" in one.lower() for one in titles)
    return per_mwh(title) / per_mwh(titles[0]) if are_stated else 1


def _spans_of(delivery: Delivery, title: str) -> tuple[IntArray, IntArray, FloatArray]:
    """The start, length and value of each of a plan column's cells, at the column's own step.

    Rows without readings may be coarser than the site's step, such as a stop in hourly rows. So may
    the cells of one column, with blanks between them. Rows may also be finer than the readings.
    """
    file, starts, values = delivery.file, delivery.starts, delivery.columns[title]
    lengths, is_read = delivery.durations, ~np.isnan(delivery.values)
    if file and file.every_row:
        starts, values = file.every_row[0], file.every_row[1][title]
        around = np.maximum(delivery.starts.searchsorted(starts, "right") - 1, 0)
        gaps = np.diff(starts, append=2 * starts[-1] - starts[-2])
        lengths, is_read = np.minimum(gaps, lengths[around]), is_read[around]
    lengths = lengths.copy()
    lengths[~is_read] = _own_lengths(starts[~is_read], lengths[~is_read], DAY, bool(is_read.any()))
    lengths = np.minimum(lengths, np.diff(starts, append=starts[-1] + DAY))
    given = ~np.isnan(values)
    lengths[given] = _own_lengths(starts[given], lengths[given], HOUR, True)
    if file and file.log and len(file.log.files) > 1:
        # The readings may have come in a file of their own, whose blanks say nothing of the plan.
        kept = given | ~is_read
        return starts[kept], lengths[kept], values[kept]
    return starts, lengths, values


def _own_lengths(starts: IntArray, lengths: IntArray, longest: int, is_mixed: bool) -> IntArray:
    """The rows' lengths in seconds, lengthened to their spacing where that is regular and coarser.

    So hourly cells in a table of quarter-hours each hold for an hour. A spacing of up to `longest`
    seconds counts if three rows show it. Two rows within an hour do if they are all there is, which
    `is_mixed` denies.
    """
    gaps = np.diff(starts)
    is_step = np.append(gaps[1:] == gaps[:-1], False) | np.append(False, gaps[1:] == gaps[:-1])
    if len(gaps) < 2:
        is_step = (gaps <= HOUR) & (not is_mixed)
    steps = np.where(is_step & (gaps <= longest), gaps, 0)
    # The last row of a regular stretch is as long as the others, unless the next comes sooner.
    own = np.maximum(np.append(steps, 0), np.minimum(np.append(0, steps), np.append(gaps, longest)))
    return np.asarray(np.maximum(lengths, own[: len(lengths)]))


def converted_spans(table: PlanTable, history: History, size: PlantSize) -> dict[str, FloatArray]:
    """A table's rows as `Plan.rows`, by the name of each plan, in the readings' unit.

    Plans that do not suit the site's kind, or that are in a wrong unit, are refused.
    """
    is_blank = np.isnan(list(table.values.values())).all(axis=0)
    found = {}
    for name, values in table.values.items():
        place, units, given = f'{table.name}: "{name}"', table.units[name], ~np.isnan(values)
        if (name == Feed.SHIFT) == history.generates:
            if not given.any():
                continue  # a list that serves several kinds of site
            advice = "Give available or limit" if history.generates else "Give shift"
            raise InputError(f"{place} is no plan for this kind of site. {advice}.")
        is_share = np.array([unit in SHARES for unit in units], bool) & (name == Feed.SHIFT)
        lengths = (table.spans[:, END] - table.spans[:, START]).astype(int).tolist()
        factors = np.array(list(map(size.factor, units, lengths)), float)
        values = values * np.where(is_share, factors / size.full, factors)
        unconverted = np.array([bool(unit) and not size.converts(unit) for unit in units], bool)
        if is_out_of_scale(values[unconverted], max(size.full, -history.envelope[0])):
            raise InputError(
                f"{place} states a unit, but the readings state none and seem to be in another. "
                "Fit again with --unit, or give the plan as plain numbers in the readings' unit."
            )
        if name != Feed.SHIFT:
            unstated = values[np.array([not size.converts(unit) for unit in units], bool)]
            earlier = history.plans.get(name, Plan()).rows[:, VALUE]
            size.refuse_other_unit(place, unstated, unstated * np.nan, earlier, name)
        rows = np.column_stack([table.spans, values, np.full(len(values), _list_number(table))])
        found[name] = rows[is_blank | (given & ~is_share)]
        if name == Feed.SHIFT:
            found[Feed.SHIFT_SHARE] = rows[is_blank | (given & is_share)]
    return found


def _list_number(table: PlanTable) -> int:
    """A number that marks a table's rows, by which a later version of the same list is known.

    For a file or a query that the user keeps up to date, it is a checksum of the name. For any
    other delivery it is a checksum of the rows, and negative.
    """
    if table.whole_list:
        return 1 + zlib.crc32(table.whole_list.encode(errors="replace"))
    return -1 - zlib.crc32(np.column_stack([table.spans, *table.values.values()]).tobytes())


def take_spans(history: History, table: PlanTable, spans: dict[str, FloatArray]) -> bool:
    """Merge what `converted_spans` made of a table into the history. Says if a plan changed.

    A table is a whole list if it is marked as one, if it is empty, or if it repeats an
    undated row of another delivery. The coming rows of that list which it lacks were deleted from
    it, so they end. Frames, posts and streams together make one list. A delivery that merely comes
    again, as a post that is retried does, ends nothing.
    """
    if table.whole_list:  # a column that has left the list takes its plans along
        spans = dict.fromkeys(history.plans, Plan().rows) | spans
    before = {kind: history.plans.get(kind, Plan()).rows for kind in spans}
    own, repeated = _list_number(table), set()
    for kind, rows in spans.items():
        undated = set(map(tuple, rows[rows[:, ISSUED] == ALWAYS, :LIST].tolist()))
        repeated |= {old[LIST] for old in before[kind].tolist() if tuple(old[:LIST]) in undated}
    is_whole = table.whole_list is not None or not len(table.spans)
    repeated = repeated | {own} if is_whole else repeated - {own}
    ended, changed_starts = 0, []
    for kind, rows in spans.items():
        plan = Plan(before[kind])
        lists = plan.rows[:, LIST]
        is_renewed = np.isin(lists, list(repeated)) | ((lists < 0) & (min(repeated, default=0) < 0))
        ended += plan.end_all_but(rows, is_renewed, history.end)
        plan.merge(rows)
        if not np.array_equal(plan.rows, before[kind], equal_nan=True):
            history.plans[kind] = plan
            changed_starts += [*before[kind][:, START], *plan.rows[:, START]]
    if changed_starts:
        history.reflag(int(history.count_by(int(min(changed_starts)))))
    if ended:
        sentence = f"{table.name}: plans that are no longer in this list were cancelled: {ended:,}."
        tell(Note("plans-cancelled", sentence))
    return bool(changed_starts)
