"""Chronos-2 (Ansari et al. 2025) as an expert. PyTorch is imported only when it is asked."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from spancast.arrays import DAY, HOUR, FloatArray, IntArray
from spancast.calibration.knots import LEVELS
from spancast.errors import InputError, missing_extra
from spancast.history.history import History
from spancast.intake.vendor_files import CHRONOS, ON_THE_HUB, chronos_source
from spancast.methods.outside.given import Expert
from spancast.methods.recipe import Issues
from spancast.methods.schedule import Schedule
from spancast.notes import Note, tell
from spancast.options import ForecastOptions

_CONTEXT, _SHORTEST_CONTEXT, _MOST_STEPS = 2048, 48, 1024
_MOST_COLUMNS = 4
_RUNS_A_HORIZON = 4


def chronos_experts(options: ForecastOptions) -> dict[str, Expert]:
    source = next(filter(None, map(chronos_source, options.blend)), None)
    return {CHRONOS: Chronos(source)} if source else {}


def require_chronos(options: ForecastOptions) -> None:
    """Refuse a first fit at once, if Chronos-2 is asked for and cannot be had."""
    for source in filter(None, map(chronos_source, options.blend)):
        pipeline(source)


@cache
def pipeline(source: str) -> Any:
    if source != ON_THE_HUB and not (Path(source) / "config.json").is_file():
        raise InputError(f"--blend {CHRONOS}={source}: this folder holds no model's config.json.")
    try:
        from chronos import Chronos2Pipeline
        from transformers.utils.logging import disable_progress_bar
    except ImportError:
        raise missing_extra(f"--blend {CHRONOS}", "chronos-forecasting", "chronos") from None
    disable_progress_bar()  # a scheduler mails whatever is printed
    try:
        return Chronos2Pipeline.from_pretrained(source, device_map="cpu")
    except Exception as fault:  # the hub's client, the parser and the weights each have their own
        cause = str(fault).strip().partition("\n")[0][:200]
        raise InputError(
            f"--blend {CHRONOS}: {source} could not be loaded ({cause}). Check the network, or "
            f"download it and pass --blend {CHRONOS}=FOLDER."
        ) from fault


@dataclass(frozen=True)
class Chronos:
    source: str

    def quantiles(self, history: History, options: ForecastOptions, issues: Issues) -> FloatArray:
        found = np.full((*issues.targets.shape, len(LEVELS)), np.nan)
        if CHRONOS in issues.skipped:
            return found
        try:
            pipeline(self.source)
        except InputError as fault:  # a saved model must go on without it
            tell(Note("expert-missing", f"{fault.message} This forecast is made without it."))
            return found
        schedule = Schedule(history, options)
        for row, (issued, origin) in enumerate(zip(*_runs(schedule, issues), strict=True)):
            run = self._run(schedule, int(issued), int(origin))
            places = (issues.targets[row] - origin) // history.period
            inside = (places >= 0) & (places < len(run))
            found[row, inside] = run[places[inside]]
        return found

    def points(self, history: History, starts: IntArray, issued: int | IntArray) -> FloatArray:
        return np.full(starts.shape, np.nan)

    def _run(self, schedule: Schedule, issued: int, origin: int) -> FloatArray:
        """(periods, LEVELS) from `origin` on. Neighbouring issues share the last run."""
        history = schedule.history
        asked, run = history.cache.get(CHRONOS, (None, None))
        if asked != (issued, origin):
            first, count = schedule.spans(np.array([issued]))
            steps = int((first[0] - origin + _stride(schedule)) // history.period + count[0])
            run = self._predict(history, issued, origin, min(steps, _MOST_STEPS))
            history.cache[CHRONOS] = (issued, origin), run
        return np.asarray(run)

    def _predict(self, history: History, issued: int, origin: int, steps: int) -> FloatArray:
        past = min(_CONTEXT, max(origin - history.start, 0) // history.period)
        starts = origin + history.period * np.arange(-past, steps)
        readings = history.periods(starts[:past]).mean
        if np.count_nonzero(~np.isnan(readings)) < _SHORTEST_CONTEXT:
            return np.zeros((0, len(LEVELS)))
        columns = history.ahead(starts + history.period // 2, issued).T.astype(np.float32)
        chosen = {str(at): columns[at] for at in _likeliest(columns, readings)}
        case: dict[str, Any] = {"target": readings.astype(np.float32)}
        if chosen:
            case["past_covariates"] = {name: one[:past] for name, one in chosen.items()}
            case["future_covariates"] = {name: one[past:] for name, one in chosen.items()}
        quantiles, _ = pipeline(self.source).predict_quantiles(
            [case], prediction_length=steps, quantile_levels=LEVELS.tolist()
        )
        return np.sort(quantiles[0][0].numpy().astype(np.float64), axis=-1)


def _stride(schedule: Schedule) -> int:
    """Without a daily issue time it runs a few times a horizon, since each run takes a second."""
    if schedule.options.issue_at:
        return schedule.history.period
    hours = schedule.most_periods * schedule.history.period // (_RUNS_A_HORIZON * HOUR)
    return min(max(hours * HOUR, HOUR), DAY)


def _runs(schedule: Schedule, issues: Issues) -> tuple[IntArray, IntArray]:
    """When the run that serves each issue was made, and up to when it saw readings."""
    if schedule.options.issue_at:
        return issues.issued, issues.known_until
    age = (issues.known_until - schedule.history.start % HOUR) % _stride(schedule)
    return issues.issued - age, issues.known_until - age


def _likeliest(columns: FloatArray, readings: FloatArray) -> list[int]:
    """The columns that are known ahead and go most with the readings. Each adds a run's cost."""
    strengths = np.zeros(len(columns))
    for at, column in enumerate(columns):
        both = ~np.isnan(column[: len(readings)] + readings)
        values, read = column[: len(readings)][both], readings[both]
        is_known = not np.isnan(column[len(readings) :]).all() and both.sum() >= _SHORTEST_CONTEXT
        if is_known and np.ptp(values) and np.ptp(read):
            # Load rises on both sides of a mild temperature, and power on both sides of no wind.
            bent = np.abs(values - np.median(values))
            with np.errstate(invalid="ignore", divide="ignore"):
                strengths[at] = np.nanmax(np.abs(np.corrcoef([read, values, bent])[0, 1:]))
    return [
        int(at) for at in np.argsort(-strengths, kind="stable")[:_MOST_COLUMNS] if strengths[at]
    ]
