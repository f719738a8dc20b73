"""Plans as people keep them: a value over a span of time, with the moment it became known."""

from dataclasses import dataclass, field

import numpy as np

from spancast.arrays import MINUTE, BoolArray, FloatArray, IntArray
from spancast.history.vintages import ALWAYS

NO_END = 2**40
"""The end of a span that lasts until further notice, in seconds since 1970."""
_FINEST = 5 * MINUTE
"""A span's ends count to this, which is the shortest period that is forecast."""
START, END, ISSUED, VALUE, LIST = range(5)
"""The columns of `Plan.rows`."""


@dataclass
class Plan:
    """The rows of one kind of plan, such as the capacity in service, in the order of their force.

    A row replaces earlier-issued rows with the same start, so that an outage can be shortened.
    Where other rows overlap, the later one holds, unless the plan is one whose rows add up. A row
    without a value cancels what came before it within its span.
    """

    rows: FloatArray = field(default_factory=lambda: np.zeros((0, 5)))
    """(rows, 5) The start, the end, the issue time (ALWAYS if none was given), the value, and a
    number for the list in which the row came: positive for a file or a query that is kept up to
    date, and negative for any other delivery."""

    def merge(self, new: FloatArray) -> None:
        """Add the rows of one delivery of a plan, in place of the old rows that it repeats.

        A row repeats one with the same start and issue time. One with no issue time replaces all
        with its start. Among overlapping new rows issued together, the lowest value holds.
        """
        old = self.rows
        undated = new[new[:, ISSUED] == ALWAYS, START]
        again = {(start, issued) for start, _, issued, *_ in new.tolist()}
        is_replaced = np.isin(old[:, START], undated) | np.array(
            [(start, issued) in again for start, _, issued, *_ in old.tolist()], bool
        )
        new = new[np.lexsort((-np.nan_to_num(new[:, VALUE], nan=np.inf), new[:, ISSUED]))]
        rows, old_again = np.concatenate([old[~is_replaced], new]), old[is_replaced]
        if (rows[:, ISSUED] > ALWAYS).all():
            rows = rows[np.argsort(rows[:, ISSUED], kind="stable")]
        # A list that comes again must change nothing, not even the order of the rows.
        is_same = np.array_equal(old_again, new, equal_nan=True)
        self.rows = old if is_same else rows

    def end_all_but(self, new: FloatArray, among: BoolArray, now: int) -> int:
        """End at `now` the rows that a `new` version of their list lacks, and return how many.

        `among` marks the rows of that list. Those with no issue time end, unless a new row has
        their start. One that has not yet begun is removed. What has happened stays, unless a row
        with another start now covers it: that is the same plan, corrected, and counts once.
        """
        rows = self.rows.copy()
        lacking = among & (rows[:, ISSUED] == ALWAYS) & ~np.isin(rows[:, START], new[:, START])
        ended = lacking & (rows[:, END] > now)
        for start, end, *_ in new[~np.isin(new[:, START], rows[:, START])] if lacking.any() else ():
            is_moved = lacking & (rows[:, START] < end) & (start < rows[:, END])
            rows[is_moved, END], ended = rows[is_moved, START], ended & ~is_moved
        rows[ended, END] = now
        self.rows = rows[rows[:, START] < rows[:, END]]
        return int(np.count_nonzero(ended & ~np.isnan(rows[:, VALUE])))

    def resolution(self, origin: int, step: int) -> int:
        """The seconds between samples that see every span's ends, within steps from `origin`."""
        edges = self.rows[:, [START, END]].astype(np.int64)
        common = np.gcd.reduce(edges[edges < NO_END] - origin, initial=step)
        return int(max(common, np.gcd(step, _FINEST)))

    def at(self, moments: IntArray, issued: int | IntArray, adds_up: bool = False) -> FloatArray:
        """The planned value at each moment, as known at `issued`, or NaN where nothing is planned.

        A row counts from its issue time until a later one with the same start replaces it. Where
        rows overlap, the later one holds, or with `adds_up` their values are summed.
        """
        moments, known = np.broadcast_arrays(moments, issued)
        found = np.full(moments.size, np.nan)
        order = np.argsort(moments, axis=None, kind="stable")
        bounds = moments.ravel()[order].searchsorted(self.rows[:, [START, END]])
        issue_times = known.ravel()
        for at in np.flatnonzero(bounds[:, 0] < bounds[:, 1]):
            start, _, told, value, _ = self.rows[at]
            later = self.rows[at + 1 :]
            replaced = later[(later[:, START] == start) & (later[:, ISSUED] > told), ISSUED]
            inside = order[slice(*bounds[at])]
            seen = issue_times[inside]
            inside = inside[(told <= seen) & (seen < replaced.min(initial=np.inf))]
            found[inside] = value + (np.nan_to_num(found[inside]) if adds_up else 0)
        return found.reshape(moments.shape)
