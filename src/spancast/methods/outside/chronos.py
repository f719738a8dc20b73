"""Chronos-2 (Ansari et al. 2025) as an expert. PyTorch is imported only when it is asked."""

from dataclasses import dataclass
from functools import cache, lru_cache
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
"""The most and the fewest past periods that it reads, and the most that it forecasts."""
_MOST_COLUMNS = 4
"""The known-ahead columns that it reads. Each adds the cost of a run."""
_RUNS_A_HORIZON, _RUNS_KEPT = 4, 64
"""How often it is run within one horizon's length, and how many of its latest runs are kept."""


def chronos_experts(options: ForecastOptions) -> dict[str, Expert]:
    """Chronos-2 under its name, if `--blend` asks for it; otherwise nothing."""
    source = next(filter(None, map(chronos_source, options.blend)), None)
    return {CHRONOS: Chronos(source)} if source else {}


def require_chronos(options: ForecastOptions) -> None:
    """Refuse a first fit at once, if Chronos-2 is asked for and cannot be had."""
    for source in filter(None, map(chronos_source, options.blend)):
        pipeline(source)


@cache
def pipeline(source: str) -> Any:
    """Load the network once, from the hub's name for it or from a folder."""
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
    """The pretrained network as an `Expert`. It forecasts from the readings, with no training."""

    source: str

    def quantiles(self, history: History, options: ForecastOptions, issues: Issues) -> FloatArray:
        """Chronos-2's quantiles (issues, periods, LEVELS). Neighbouring issues share one run of it.

        They are NaN where the run does not reach, and everywhere if it is skipped or cannot be
        loaded.
        """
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
        """Run Chronos-2 on the readings before `origin`, for the quantiles of each period from then
        on.

        It also reads the most useful known-ahead columns, as known at `issued`. It reaches far
        enough for all the issues that share it, and has no rows if there are too few readings.
        """
        history = schedule.history
        first, count = schedule.spans(np.array([issued]))
        steps = int((first[0] - origin + _stride(schedule)) // history.period + count[0])
        past = min(_CONTEXT, max(origin - history.start, 0) // history.period)
        starts = origin + history.period * np.arange(-past, min(steps, _MOST_STEPS))
        readings = history.periods(starts[:past]).mean
        if np.count_nonzero(~np.isnan(readings)) < _SHORTEST_CONTEXT:
            return np.zeros((0, len(LEVELS)))
        columns = history.ahead(starts + history.period // 2, issued).T.astype(np.float32)
        chosen = tuple(columns[at].tobytes() for at in _likeliest(columns, readings))
        return _predicted(self.source, readings.astype("f").tobytes(), chosen, len(starts) - past)


@lru_cache(maxsize=_RUNS_KEPT)
def _predicted(source: str, readings: bytes, columns: tuple[bytes, ...], steps: int) -> FloatArray:
    """Run the network on float32 readings and columns. They are bytes, so that neighbouring issues
    with the same inputs can share a run."""
    target, *covariates = (np.frombuffer(one, np.float32).copy() for one in (readings, *columns))
    case: dict[str, Any] = {"target": target}
    if covariates:
        case["past_covariates"] = {str(at): one[:-steps] for at, one in enumerate(covariates)}
        case["future_covariates"] = {str(at): one[-steps:] for at, one in enumerate(covariates)}
    quantiles, _ = pipeline(source).predict_quantiles(
        [case], prediction_length=steps, quantile_levels=LEVELS.tolist()
    )
    return np.sort(quantiles[0][0].numpy().astype(np.float64), axis=-1)


def _stride(schedule: Schedule) -> int:
    """The seconds between its runs. Each takes a second, so frequent issues share them."""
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
    """The indices of the few known-ahead columns that correlate most with the readings, best first.

    `columns` runs on past the readings, and a column that is blank there is left out.
    """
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
