"""Learn again, after a history or the method has changed, and keep the forecasts as issued."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from spancast.arrays import Columns, IntArray, join, select
from spancast.forecasting.engine import Engine, read_until
from spancast.history.history import History
from spancast.history.plans import Plan
from spancast.history.vintages import ALWAYS
from spancast.intake.grid import apply_options
from spancast.options import ForecastOptions, seconds
from spancast.quality.flags import Flag

_WORTH_LEARNING = 0.1
"""The share of a history that an update must add before its start, for the model to learn again."""
_AS_ISSUED = ("band", "mean")
"""The columns of a pending forecast that users saw, and that so must not change."""


def has_much_older(history: History, start: int) -> bool:
    """Whether so many readings now lie before the former `start` that they are worth learning."""
    if history.start == start:
        return False
    is_read = ~np.isnan(history.values)
    older = np.count_nonzero(is_read[: history.count_by(start)])
    return bool(older >= _WORTH_LEARNING * np.count_nonzero(is_read))


def has_other_switching(history: History, earlier: dict[str, Plan], learned_until: int) -> bool:
    """Whether new plans have changed the switching on days that the model has already learned."""
    if not history.is_shifted:
        return False
    learned, before = int(history.count_by(learned_until)), replace(history, plans=earlier)
    return not np.array_equal(history.switching(0, learned), before.switching(0, learned))


def late_switching(engine: Engine, by: int) -> Iterator[tuple[int, int]]:
    """Each announcement, by this moment, of switching that had already begun.

    Gives the end of the readings of the last issue before it, and its own time. There the site
    must learn again, live and in a backtest alike, since it took the switching for real load.
    """
    history, delay = engine.history, seconds(engine.options.delay)
    for told in history.late_switching(by):
        yield read_until(history, told - delay - 1), told


def learned_again(engine: Engine, history: History, now: int, told: int = ALWAYS) -> Engine:
    """A new engine, trained afresh on a changed history, that keeps the old one's past forecasts.

    A forecast is issued the readings' delay after its last reading, so those issued later than
    `now` plus that delay are dropped. So are scored ones whose readings are gone. Planned switching
    that was announced by the moment `told` is taken out of the history first; the default changes
    nothing.
    """
    history.switching_known_at = max(history.switching_known_at, told)
    last = now + seconds(engine.options.delay)
    pending, settled = engine.track.pending, engine.track.settled
    if pending:
        pending = select(pending, pending["issued"] <= last)
    if settled:
        is_read = ~np.isnan(history.periods(settled["time"], worst=Flag.CAPPED).low)
        settled = select(settled, is_read)
    return relearned_engine(engine.options, history, now, pending, settled)


def relearned_engine(
    options: ForecastOptions, history: History, now: int, pending: Columns, settled: Columns
) -> Engine:
    """Train a new engine on a history up to `now`, and give it the old one's past forecasts.

    `pending` and `settled` are the old track record's. All else is as a first fit would leave it.
    """
    apply_options(history, options)
    history.switching_known_at = max(history.switching_known_at, now + seconds(options.delay))
    history.reflag()
    [engine] = Engine.start_all([options], [history], [now])
    engine.advance(now)
    track = engine.track
    track.settled = _with_columns_of(track.settled, settled)
    _restore_pending(engine, select(pending, ~pending["rehearsal"]) if pending else {})
    return engine


def _with_columns_of(replayed: Columns, settled: Columns) -> Columns:
    """The old settled forecasts, with NaN in any column that only the replayed ones have."""
    if not settled:
        return {}
    rows = len(settled["time"])
    absent = (name for name in replayed if name not in settled)
    return settled | {
        name: np.full((rows, *replayed[name].shape[1:]), np.nan, replayed[name].dtype)
        for name in absent
    }


def _restore_pending(engine: Engine, issued: Columns) -> None:
    """Put the forecasts that really went out, `issued`, among a retrained engine's unscored ones.

    Each keeps the band that users saw, while the calibration learns from the new model's forecast
    of the same period, if the replay has one. A replayed forecast that never went out counts as a
    practice one.
    """
    track = engine.track
    if track.pending:
        never_issued = ~np.isin(_keys(track.pending), _keys(issued))
        track.pending["rehearsal"] = track.pending["rehearsal"] | never_issued
    if not issued or not len(issued["time"]):
        return
    replayed = select(track.pending, ~track.pending["rehearsal"]) if track.pending else {}
    lacking = select(issued, ~np.isin(_keys(issued), _keys(replayed)))
    track.pending = pending = join([track.pending, _unlearned(engine, lacking)])
    order, real = _keys(issued).argsort(), ~pending["rehearsal"]
    rows = order[_keys(issued).searchsorted(_keys(pending)[real], sorter=order)]
    for name in _AS_ISSUED:
        if name in issued and name in pending:
            pending[name][real] = issued[name][rows]


def _unlearned(engine: Engine, issued: Columns) -> Columns:
    """Pending rows for these issue times and periods, which are scored but teach nothing.

    They have the columns of the engine's present forecast, with NaN for all its numbers.
    """
    now = np.array([engine.now])
    targets = np.array([[engine.history.floor(engine.now)]])
    made = engine.forecast_for(engine.schedule.issues(now, now, targets))
    return {
        name: np.full(
            (len(issued["time"]), *like.shape[1:]),
            np.nan if like.dtype.kind == "f" else 0,
            like.dtype,
        )
        for name, like in made.pending_rows(np.ones((1, 1), bool)).items()
    } | {"issued": issued["issued"], "time": issued["time"]}


def _keys(rows: Columns) -> IntArray:
    """One number for each pair of an issue time and a period."""
    if not rows:
        return np.zeros(0, np.int64)
    # 26 bits hold a lead of two years, in seconds.
    return np.asarray((rows["issued"] << 26) + (rows["time"] - rows["issued"]))
