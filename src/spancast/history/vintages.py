"""Feeds: columns beside the readings, each value with the moment at which it became known."""

from dataclasses import dataclass, field

import numpy as np

from spancast.arrays import DAY, MINUTE, FloatArray, IntArray

ALWAYS = -(2**31) * MINUTE
"""The issue time of values that come from no particular run."""
BLEND_FEED = "blend:"
"""A vendor's feed is named by this and the vendor's name. Its columns are the knots."""
_MOST_PAST_VALUES = 8_000_000
"""Of one feed: 64 MB, past which its oldest rows are forgotten."""
_RECENT, _FEWEST_RECENT, _WORTH_SEALING = 62 * DAY, 2400, 2**18
"""The seconds and rows that stay unsealed, which cover all that an ordinary update looks back at,
and the bytes from which it pays to seal the rest."""
_RUN_BITS = 32
"""The low bits of a key, which hold the minute of issue."""


class Feed:
    """The names of the usual feeds. A model file stores them, so none may change."""

    COLUMNS = "columns"
    """The known-ahead columns of the readings' own table."""
    WEATHER = "weather"
    AVAILABLE = "available"
    LIMIT = "limit"
    CURTAILED = "curtailed"
    """Setpoints that are known only afterwards. Each is issued when its reading ends."""
    SHIFT, SHIFT_SHARE = SHIFTS = ("shift", "shift share")
    """Load that is switched on or off, as an amount and as a share. They come only as spans."""
    COSTS = "costs"
    SPREAD = "spread"
    """How far a weather ensemble's members lie apart, as a share of what is usual for them."""
    OBSERVED = "observed"
    """Columns that are known only for the past. Each value is issued when its reading ends."""
    AHEAD = (COLUMNS, WEATHER)
    """The feeds whose columns are known ahead, and so are a method's inputs."""
    RECEIVED = "received:"
    """With a feed's name after it: that feed's values as they were first received."""


def _keys(slots: IntArray, issued: int | IntArray) -> IntArray:
    """One number for each row, which sorts by slot and then by the minute of issue."""
    return (slots << _RUN_BITS) + (issued - ALWAYS) // MINUTE


@dataclass
class Vintages:
    """Every version of some columns: their values at the instants `phase + slot * step`.

    There is one row for each instant and run, a run being all that was issued at one moment. So a
    backtest can look up what was known at any time.
    """

    names: list[str]
    step: int
    phase: int
    keys: IntArray = field(default_factory=lambda: np.zeros(0, np.int64))
    values: FloatArray = field(default_factory=lambda: np.zeros((0, 0)))
    """(rows, names) With `keys`, the rows from the slot `sealed_before` on."""
    sealed_before: int = -(2**62)
    sealed_keys: IntArray = field(default_factory=lambda: np.zeros(0, np.int64))
    sealed_values: FloatArray = field(default_factory=lambda: np.zeros((0, 0)))
    """The older rows of a large feed. Only training needs them, so an ordinary update leaves them
    unread in the model's file. `at` sees every row; the methods that count rows see only `keys`."""

    def merge(self, slots: IntArray, issued: int | IntArray, values: FloatArray) -> bool:
        """Store rows of `values` for the time `slots`, as of `issued`. Says if any changed.

        A number replaces what stood for the same slot and issue time, and a NaN leaves it.
        """
        filled = ~np.isnan(values).all(axis=1)
        # Rounding a run's issue time up keeps it from being seen early.
        keys, values = _keys(slots, issued + MINUTE - 1)[filled], values[filled]
        if not len(keys):
            return False
        self.unseal(int(keys.min()) >> _RUN_BITS)
        tail = self.keys.searchsorted(keys.min())
        old = self.values.reshape(-1, len(self.names))
        merged_keys = np.union1d(self.keys[tail:], keys)
        merged = np.full((len(merged_keys), len(self.names)), np.nan)
        merged[merged_keys.searchsorted(self.keys[tail:])] = old[tail:]
        rows = merged_keys.searchsorted(keys)
        merged[rows] = np.where(np.isnan(values), merged[rows], values)
        if np.array_equal(merged, old[tail:], equal_nan=True):
            return False
        self.keys = np.concatenate([self.keys[:tail], merged_keys])
        self.values = np.concatenate([old[:tail], merged])
        return True

    def overlay(self, slot: int, values: FloatArray) -> bool:
        """Write rows into the consecutive time slots from `slot` on. Says if any changed.

        It is a quick `merge` for rows with no NaN and no issue time. `undated_until` must have
        shown that the feed ends with such rows, which these overlap or continue.
        """
        last = int(self.keys[-1]) >> _RUN_BITS
        first, held = len(self.keys) - 1 - (last - slot), min(last - slot + 1, len(values))
        if held == len(values) and (self.values[first : first + held] == values).all():
            return False
        added = np.arange(last + 1, slot + len(values)) << _RUN_BITS
        self.keys = np.concatenate([self.keys, added])
        self.values = np.concatenate([self.values[:first], values, self.values[first + held :]])
        return True

    def undated_until(self, count: int) -> int | None:
        """The last time slot, if the last `count` rows have no issue time and no gap; else None."""
        if len(self.keys) < count:
            return None
        first, last = int(self.keys[-count]), int(self.keys[-1])
        is_whole = last - first == (count - 1) << _RUN_BITS and not last % 2**_RUN_BITS
        return last >> _RUN_BITS if is_whole else None

    def erase(self, slots: IntArray, column: int) -> bool:
        """Blank a column in slots that have one row each. Returns whether anything stood there."""
        if not len(slots) or not len(self.keys):
            return False
        self.unseal(int(slots.min()))
        rows = np.minimum(self.keys.searchsorted(_keys(slots, ALWAYS)), len(self.keys) - 1)
        rows = rows[(self.keys[rows] >> _RUN_BITS == slots) & ~np.isnan(self.values[rows, column])]
        if len(rows):
            self.values = self.values.copy()
            self.values[rows, column] = np.nan
            kept = ~np.isnan(self.values).all(axis=1)
            self.keys, self.values = self.keys[kept], self.values[kept]
        return bool(len(rows))

    @property
    def has_runs(self) -> bool:
        """Whether the newest values came with an issue time."""
        return bool(len(self.keys) and int(self.keys[-1]) % 2**_RUN_BITS)

    @property
    def last_instant(self) -> int:
        """The moment that the last row is for; ALWAYS if there is none."""
        return (
            self.phase + (int(self.keys[-1]) >> _RUN_BITS) * self.step if len(self.keys) else ALWAYS
        )

    def instants(self, rows: slice) -> IntArray:
        """The moment that each of these rows is for."""
        return np.asarray(self.phase + (self.keys[rows] >> _RUN_BITS) * self.step)

    def issue_times(self, rows: slice | IntArray) -> IntArray:
        """When each of these rows became known."""
        return np.asarray(ALWAYS + (self.keys[rows] & (2**_RUN_BITS - 1)) * MINUTE)

    def rows_before(self, moments: int | IntArray) -> IntArray:
        """How many rows are for instants before each moment."""
        slots = -((self.phase - np.asarray(moments)) // self.step)
        return self.keys.searchsorted(_keys(slots, ALWAYS))

    def at(self, moments: IntArray, issued: int | IntArray) -> FloatArray:
        """The columns (last axis) at each moment, from the newest run that existed at `issued`.

        Between two time slots the values are interpolated. If only one is known, the earlier serves
        throughout, and the later from halfway. They are NaN where nothing is known.
        """
        slots, rest = np.divmod(moments - self.phase, self.step)
        before = self._in_slots(slots, issued)
        if not rest.any():
            return before
        after, share = self._in_slots(slots + 1, issued), (rest / self.step)[..., None]
        between = before + share * (after - before)
        nearest = np.where(np.isnan(before) & (share >= 0.5), after, before)
        return np.where(np.isnan(between), nearest, between)

    def _in_slots(self, slots: IntArray, issued: int | IntArray) -> FloatArray:
        """The columns in each slot, from the newest run that existed at `issued`.

        The older rows, which are stored apart and loaded on demand, are read only if a slot needs
        them.
        """
        wanted = _keys(slots, issued)
        if not len(self.keys):
            return np.full((*wanted.shape, len(self.names)), np.nan)
        found = _newest(self.keys, self.values, wanted)
        if slots.min(initial=self.sealed_before) < self.sealed_before and len(self.sealed_keys):
            is_old = wanted >> _RUN_BITS < self.sealed_before
            found[is_old] = _newest(self.sealed_keys, self.sealed_values, wanted[is_old])
        return found

    def runs_by(self, moments: IntArray) -> IntArray:
        """How many runs had been issued by each moment. Equal counts mean the same data.

        The runs of the older rows, which are loaded on demand, count only if some moment is that
        old.
        """
        keys = self.keys
        if ((moments - self.phase) // self.step < self.sealed_before).any():
            keys = np.concatenate([self.sealed_keys, keys])
        runs = np.unique(keys & (2**_RUN_BITS - 1))
        return runs.searchsorted(_keys(np.zeros_like(moments), moments), "right")

    def unseal(self, slot: int | None = None) -> None:
        """Load the older rows, which are stored apart, back into `keys` and `values`.

        With a `slot`, that is done only if the slot is among them.
        """
        if (slot is None or slot < self.sealed_before) and len(self.sealed_keys):
            self.keys = np.concatenate([self.sealed_keys, self.keys])
            self.values = np.concatenate([self.sealed_values, self.values])
            self.sealed_keys, self.sealed_values = self.keys[:0], self.values[:0]
            self.sealed_before = Vintages.sealed_before

    def forget(self, before: int, now: int) -> None:
        """Drop the rows for times before `before`, and more of the oldest if the past is too large.

        If many older rows are left, they are stored apart ("sealed"), so that an ordinary update
        need not read them from the model file.
        """
        self.unseal()
        first, recent, present = self.rows_before(
            np.array([before - self.step + 1, now - _RECENT, now])
        )
        first = max(first, present - _MOST_PAST_VALUES // len(self.names))
        recent = min(recent, present - _FEWEST_RECENT)
        if (recent - first) * self.values[:1].nbytes >= _WORTH_SEALING:
            self.sealed_before = int(self.keys[recent]) >> _RUN_BITS
            recent = self.keys.searchsorted(self.sealed_before << _RUN_BITS)
            self.sealed_keys, self.sealed_values = (
                self.keys[first:recent],
                self.values[first:recent],
            )
            first = max(first, recent)
        self.keys, self.values = self.keys[first:], self.values[first:]


def _newest(keys: IntArray, values: FloatArray, wanted: IntArray) -> FloatArray:
    """The last row at or before each wanted key, if it is in that key's slot; otherwise NaN."""
    rows = keys.searchsorted(wanted, "right") - 1
    found = values.take(rows, axis=0)
    found[(rows < 0) | (keys[rows] >> _RUN_BITS != wanted >> _RUN_BITS)] = np.nan
    return found


def newest_run(feed: Vintages) -> int:
    """The issue time of a feed's latest run; ALWAYS if it has none."""
    return int(feed.issue_times(slice(None)).max(initial=ALWAYS))


def runs_at(feed: Vintages, moments: IntArray, issued: int) -> IntArray:
    """The issue time of the run that `feed.at` takes for each moment; ALWAYS if there is none."""
    instants = moments - (moments - feed.phase) % feed.step
    rows = slice(int(feed.rows_before(instants.min())), None)
    times = feed.issue_times(rows).astype(float)[:, None]
    found = Vintages(["issued"], feed.step, feed.phase, feed.keys[rows], times).at(instants, issued)
    return np.nan_to_num(found[:, 0], nan=ALWAYS).astype(np.int64)
