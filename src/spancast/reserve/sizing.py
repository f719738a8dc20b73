"""Size the reserve for net load, live or over a stretch of the past."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from spancast.arrays import Columns, join, select
from spancast.errors import InputError
from spancast.forecasting.forecaster import Forecaster
from spancast.forecasting.issue_times import delay_of, moment_of
from spancast.notes import Note, collected, tell
from spancast.options import seconds
from spancast.portfolio import replay
from spancast.portfolio.contribution import Contribution
from spancast.portfolio.reserve_scores import reserve_rows
from spancast.portfolio.structure import Group, Structure, checked_risk
from spancast.portfolio.tables import Costs, group_rows
from spancast.reserve.inputs import Side, refuse_one_column_twice, settings_of, side_of
from spancast.reserve.result import Reserve
from spancast.reserve.saved import SavedModels, update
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
    settings = settings_of(columns, risk, options)
    folder = None if models is None else SavedModels(Path(models), settings)
    with locked(folder.path("load")) if folder else nullcontext():
        fitted = folder.opened() if folder else {}
        sides = {k: side_of(readings, weather, *settings[k]) for k in columns if k not in fitted}
        names = {
            kind: sides[kind].readings.column if kind in sides else fitted[kind].site.series_name
            for kind in columns
        }
        refuse_one_column_twice(names)
        forecasters = {kind: fitted.get(kind) or sides[kind].model for kind in columns}
        if test_from is not None:
            reserve = _tested(sides, risk, test_from)
        else:
            for kind, model in fitted.items():
                update(model, readings, weather, issued, settings[kind][0].accept)
            record = folder.record() if folder and not sides else {}
            reserve = _live(forecasters, _fit(sides, issued), record, risk, issued)
        if folder:
            folder.save(forecasters, reserve.rows)
    demand, *generation = names.values()
    credit = next(filter(None, (one.site.weather_credit for one in forecasters.values())), None)
    title = f"Reserve for {demand} less {' and '.join(generation)}"
    return replace(reserve, title=title, credit=credit)


def _sized(sides: Mapping[str, Contribution], risk: float, first: float = -np.inf) -> Reserve:
    """Size the reserve at each moment from `first` on at which all the sides issued a forecast.

    Net load is a portfolio of one group. The load comes first in `sides`, and gives the unit.
    """
    structure = Structure.of([Group("net load", list(sides), risk=risk)], sides)
    (one,), sites, tables = structure.sums, list(sides.values()), []
    issued = reduce(np.intersect1d, [site.issues["issued"] for site in sites])
    if len(issued := issued[issued >= first]):
        shared = [replace(s, issues=s.issues[np.isin(s.issues["issued"], issued)]) for s in sites]
        for portfolio in replay.forecasts(structure, shared):
            rows = group_rows(portfolio, one, portfolio.group(one), Costs.of(one, sites))
            tables.append(reserve_rows(portfolio, one, rows, around_sites=True))
    return Reserve(one.group.name, one, replay.history_of(one, sites), join(tables))


def _tested(sides: dict[str, Side], risk: float, test_from: Any) -> Reserve:
    """Replay the reserve from `test_from`, after a warm-up in which it learns its errors."""
    clock, options = sides["load"].clock, sides["load"].model.options
    first = moment_of(test_from, clock, "--test-from")
    end = min(int(side.ends.max()) for side in sides.values())
    if first < end:
        # Load goes last: it reaches furthest, so a horizon that is too long is refused at once.
        replayed = {
            kind: side.replayed(side.warm_up_start(first - seconds(options.delay)) or test_from)
            for kind, side in reversed(sides.items())
        }
        if (reserve := _sized(dict(reversed(replayed.items())), risk, first)).rows:
            return reserve
    raise InputError(
        f"--test-from {test_from} leaves nothing to test: {' and '.join(sides)} are read together "
        f"up to {clock.text(end)}. Pass an earlier time."
    )


def _fit(sides: dict[str, Side], issued: Any) -> dict[str, Contribution]:
    """Fit the reserve's new forecasters on the readings known at `issued`, or on all of them.

    One with history to spare is backtested over its last months, so that the reserve can learn how
    they err together. Returns those backtests, by kind.
    """
    if not sides:
        return {}
    side = next(iter(sides.values()))
    known_until = max(int(side.ends.max()) for side in sides.values())
    if issued is not None:
        moment = moment_of(issued, side.clock, "--issued")
        known_until = moment - delay_of(side.model.options, issued)
    pasts = {}
    for kind, side in reversed(sides.items()):
        if start := side.warm_up_start(known_until):
            pasts[kind] = side.until(known_until).replayed(start)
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


def _live(
    models: dict[str, Forecaster],
    warm_ups: dict[str, Contribution],
    record: Columns,
    risk: float,
    issued: Any,
) -> Reserve:
    """Size the next reserve, after the `record` of earlier runs or else that of the `warm_ups`."""
    latest, notes = _next_issue(models, issued)
    tell(*notes)
    coming = _sized(latest, risk)
    past = replace(coming, rows=record)
    if warm_ups.keys() == models.keys():
        past = _sized(warm_ups, risk)
    moment = int(coming.rows["issued"][0])
    rows = join([past.rows and select(past.rows, past.rows["issued"] < moment), coming.rows])
    return replace(past, rows=rows, issued=moment, notes=notes)
