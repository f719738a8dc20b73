"""Size the reserve for net load, live or over a stretch of the past."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from spancast.arrays import Columns, join, select
from spancast.errors import InputError
from spancast.forecasting.forecaster import Forecaster
from spancast.forecasting.issue_times import delay_of, moment_of
from spancast.history.history import History
from spancast.notes import Note, collected, tell
from spancast.options import ForecastOptions, ReadOptions, seconds
from spancast.portfolio import replay
from spancast.portfolio.contribution import Contribution
from spancast.portfolio.reserve_scores import reserve_rows
from spancast.portfolio.structure import Group, Structure, checked_risk
from spancast.portfolio.tables import Costs, group_rows
from spancast.reserve import inputs, saved
from spancast.reserve.inputs import Side, refuse_one_column_twice, settings_of, side_of
from spancast.reserve.result import Reserve
from spancast.reserve.saved import SavedModels
from spancast.storage.locks import locked


def size_reserve(
    readings: Any,
    *,
    load: str,
    wind: str | None = None,
    solar: str | None = None,
    risk: float | str = 0.025,
    test_from: Any = None,
    issued: Any = None,
    weather: Any = None,
    models: str | Path | None = None,
    **options: Any,
) -> Reserve:
    """Size the upward and downward reserve that each fall short with a chance of `risk`.

    Args:
        readings: A file or a frame with a column for the load and for each kind of generation.
        load: The name of the load's column.
        wind: That of the wind power.
        solar: That of the solar power.
        test_from: Size every issue from this time on, and score them, in place of the next one.
        issued: The time of the issue, as for a forecaster's `predict`.
        weather: Weather forecasts, as for its `fit`.
        models: A folder in which the forecasters are kept, so that the next call only updates them.
        **options: The other options of `spancast reserve`.
    """
    risk = checked_risk(risk, "--risk")
    if test_from is not None and issued is not None:
        raise InputError("--issued sizes one issue, and --test-from a stretch. Pass one of them.")
    if test_from is not None and models is not None:
        raise InputError("--test-from trains afresh, and keeps no models. Leave out --models.")
    if wind is None and solar is None:
        raise InputError("Name the generation's column: pass --wind, --solar or both.")
    if models is not None and Path(models).is_file():
        raise InputError(f"--models {models} is a file. Name a folder.")
    named = {"load": load, "wind": wind, "solar": solar}
    columns = {kind: str(column) for kind, column in named.items() if column is not None}
    request = _Request(readings, weather, risk, settings_of(columns, risk, options))
    if test_from is not None:
        return _tested(request, test_from)
    folder = None if models is None else SavedModels(Path(models))
    with locked(folder.path("load")) if folder else nullcontext():
        return _live(request, issued, folder)


class NetLoad:
    """Net load as a portfolio of one group: the load, less what is generated."""

    def __init__(self, sides: Mapping[str, Contribution], risk: float) -> None:
        """`sides` has a contribution for each kind. Load comes first, and gives the unit."""
        self._sides, self._risk = list(sides.values()), risk
        self._structure = Structure.of([Group("net load", list(sides), risk=risk)], sides)
        self._sum = self._structure.sums[0]

    @property
    def unit(self) -> str | None:
        return self._sum.unit

    @property
    def history(self) -> History:
        return replay.history_of(self._sum, self._sides)

    def sized(self, first: int | None = None) -> Columns:
        """The reserve's table, for each issue from `first` on that the load and all generation
        forecast.
        """
        issued = reduce(np.intersect1d, [side.issues["issued"] for side in self._sides])
        if not len(issued := issued if first is None else issued[issued >= first]):
            return {}
        sides = [
            replace(s, issues=s.issues[np.isin(s.issues["issued"], issued)]) for s in self._sides
        ]
        one, tables = self._sum, []
        for portfolio in replay.forecasts(self._structure, sides):
            rows = group_rows(portfolio, one, portfolio.group(one), Costs.of(one, sides))
            tables.append(reserve_rows(portfolio, one, rows, self._risk))
        return join(tables)


@dataclass(frozen=True)
class _Request:
    """What the user gave, with each kind's own options."""

    source: Any
    weather: Any
    risk: float
    settings: dict[str, tuple[ForecastOptions, ReadOptions]]

    def sides(self, fitted: dict[str, Forecaster]) -> dict[str, Side]:
        """Read the data of the kinds that have no model yet."""
        wanted = {kind: own for kind, own in self.settings.items() if kind not in fitted}
        sides = {kind: side_of(self.source, self.weather, *own) for kind, own in wanted.items()}
        columns = {kind: model.site.series_name for kind, model in fitted.items()}
        refuse_one_column_twice(columns | {k: side.readings.column for k, side in sides.items()})
        return sides


def _result(
    net_load: NetLoad, models: list[Forecaster], rows: Columns, first: int, risk: float, **more: Any
) -> Reserve:
    """The reserve's rows beside their outcomes. `first` is the first issue that was asked for."""
    load, *generation = (model.site.series_name for model in models)
    history = net_load.history
    actual = np.where(rows["time"] < history.end, history.periods(rows["time"]).mean, np.nan)
    credit = next(filter(None, (model.site.weather_credit for model in models)), None)
    title = f"Reserve for {load} less {' and '.join(generation)}"
    rows = rows | {"actual": actual}
    return Reserve(title, net_load.unit, risk, history, rows, first, credit=credit, **more)


def _tested(request: _Request, test_from: Any) -> Reserve:
    """Replay the reserve from `test_from`, after a warm-up in which it learns its errors."""
    sides = request.sides({})
    clock, options = inputs.clock_of(sides["load"]), sides["load"].model.options
    first = moment_of(test_from, clock, "--test-from")
    known_until = first - seconds(options.delay)
    end = min(int(inputs.reading_ends(side).max()) for side in sides.values())
    nothing_to_test = InputError(
        f"--test-from {test_from} leaves nothing to test: {' and '.join(sides)} are read together "
        f"up to {clock.text(end)}. Pass an earlier time."
    )
    if first >= end:
        raise nothing_to_test
    # Load goes last: it reaches furthest, so a horizon that is too long is refused at once.
    replayed = {
        kind: inputs.replayed(side, inputs.warm_up_start(side, known_until) or test_from)
        for kind, side in reversed(sides.items())
    }
    net_load = NetLoad(dict(reversed(replayed.items())), request.risk)
    if not (rows := net_load.sized(first)):
        raise nothing_to_test
    models = [side.model for side in sides.values()]
    return _result(net_load, models, rows, first, request.risk, is_test=True)


def _fit(sides: dict[str, Side], issued: Any) -> dict[str, Contribution]:
    """Fit the reserve's new forecasters on the readings known at `issued`, or on all of them.

    One with history to spare is backtested over its last months, so that the reserve can learn how
    they err together. Returns those backtests, by kind.
    """
    if not sides:
        return {}
    side = next(iter(sides.values()))
    known_until = max(int(inputs.reading_ends(side).max()) for side in sides.values())
    if issued is not None:
        moment = moment_of(issued, inputs.clock_of(side), "--issued")
        known_until = moment - delay_of(side.model.options, issued)
    pasts = {}
    for kind, side in reversed(sides.items()):
        if start := inputs.warm_up_start(side, known_until):
            pasts[kind] = inputs.replayed(inputs.without_readings_after(side, known_until), start)
        else:
            side.model.fit(side.readings, issued=issued)
    return dict(reversed(pasts.items()))


def _next_issue(
    models: dict[str, Forecaster], issued: Any
) -> tuple[dict[str, Contribution], list[Note]]:
    """Forecast the load and each kind of generation at one moment, and gather their notes.

    Without `issued`, that moment follows the newest readings of any of them.
    """
    if issued is None:
        newest = max(models.values(), key=lambda model: model.site.read_until)
        moment = newest.site.read_until + seconds(newest.options.delay)
        issued = newest.site.history.clock.text(moment)
    latest, notes = {}, []
    for kind, model in models.items():
        with collected():
            forecast = model.predict(issued)
        latest[kind] = Contribution.live(model.site, forecast.made, forecast.rows)
        # "now" moves on between the sides.
        latest[kind].issues["issued"] = latest["load"].issues["issued"]
        notes += [note.about(model.site.series_name) for note in forecast.notes]
        if forecast.stale:  # the reserve's table has no `source` to say this
            last = model.site.history.clock.text(int(forecast.made.issues.latest[0]))
            sentence = (
                f'"{model.site.series_name}" has no sound reading after {last}, so its forecast '
                "reaches further than usual."
            )
            remedy = "Add newer readings for a smaller reserve."
            notes.append(Note("readings-late", sentence, remedy))
    return latest, notes


def _live(request: _Request, issued: Any, folder: SavedModels | None) -> Reserve:
    """Update or fit each forecaster, size the next reserve, and keep the models if asked to."""
    kinds, risk = request.settings, request.risk
    fitted = {k: model for k in kinds if folder and (model := folder.opened(*kinds[k]))}
    sides = request.sides(fitted)
    for kind, model in fitted.items():
        saved.update(model, request.source, request.weather, issued, kinds[kind][0].accept)
    pasts = _fit(sides, issued)
    models = {kind: fitted.get(kind) or sides[kind].model for kind in kinds}
    latest, notes = _next_issue(models, issued)
    tell(*notes)

    net_load = NetLoad(latest, risk)
    coming, earlier = net_load.sized(), folder.record(kinds) if folder and not sides else {}
    first = int(coming["issued"][0])
    if pasts.keys() == kinds.keys():
        net_load = NetLoad(pasts, risk)
        earlier = net_load.sized()
    rows = join([earlier and select(earlier, earlier["issued"] < first), coming])
    if folder:
        for kind, model in models.items():
            folder.save(model, kinds[kind][1])
        folder.keep(kinds, rows)
    return _result(net_load, list(models.values()), rows, first, risk, is_test=False, notes=notes)
