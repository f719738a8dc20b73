"""The commands for one site: forecast, fit, update and explain."""

import argparse
import json
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from spancast.cli.outputs import beside, is_page
from spancast.databases import is_database, queried
from spancast.errors import InputError, Interface
from spancast.forecasting.forecast import Forecast
from spancast.forecasting.forecaster import Forecaster, allow_replacing
from spancast.notes import Note, tell
from spancast.operation.sending import send_archives, send_table
from spancast.operation.update import current, folder_of, opened, update
from spancast.options import ForecastOptions, ReadOptions
from spancast.storage.locks import locked
from spancast.storage.tables import csv_text, write_table
from spancast.weather.answers import Unavailable

_MOST_ROWS_BESIDE_A_FILE = 24


def given_options(args: argparse.Namespace) -> dict[str, Any]:
    """The site's options that were given on the command line, under their Python names."""
    names = ForecastOptions.names() + ReadOptions.names()
    return {name: one for name, one in vars(args).items() if name in names and one is not None}


def forecaster_from(args: argparse.Namespace) -> Forecaster:
    return Forecaster(weather=args.weather, plans=args.plans, **given_options(args))


def deliver(model: Forecaster, forecast: Forecast, args: argparse.Namespace) -> None:
    """Write a forecast where --out says, with its scenarios and peaks beside it, or print it."""
    frame = forecast.to_frame()
    if is_page(args.out):
        from spancast.evaluation.site_page import site_page

        # A page is passed around, where the name of a column would not say which site it is.
        site = _site_name(model, args)
        name = site if site == model.site.series_name else f"{site}: {model.site.series_name}"
        page = site_page(model, forecast, name=name, notes=args.notes)
        replace(page, interface=Interface.COMMAND).write(args.out)
    elif args.out:
        write_table(frame, args.out)
    if forecast.paths is not None:
        if path := beside(args.out, "scenarios"):
            write_table(forecast.scenarios(), path)
        else:
            tell(Note("scenarios-unwritten", "Scenarios are written beside --out: pass a file."))
    if (path := beside(args.out, "peaks")) and forecast.asked_peaks:
        write_table(forecast.peaks(), path)
    if sys.stdout.isatty():
        _show(forecast, frame, args.out)
    elif not args.out:
        sys.stdout.writelines(csv_text(frame))
    if args.issued is None:
        say_if_long_past(forecast.issued)


def _site_name(model: Forecaster, args: argparse.Namespace) -> str:
    """What a page or a database calls the site: its fleet's name for it, or else its file's.

    A site that is read from a database goes by the values of --where, or else by its column.
    """
    if "model" in args and (folder := folder_of(model, Path(args.model).absolute())):
        return folder.name
    source = args.model if "model" in args else (args.files or [args.out or "site"])[0]
    if is_database(source):  # which holds many sites, so the rows chosen must tell
        chosen = [one.partition("=")[2] for one in model.read_options.where]
        return " ".join(chosen) or model.site.series_name
    return Path(source).name.partition(".")[0]


def _show(forecast: Forecast, frame: pd.DataFrame, out: str | None) -> None:
    """Print a forecast for a person: a heading, a table with bars, and the daily peaks."""
    from spancast.report.peaks import peak_sentences
    from spancast.report.text import forecast_text, printable

    every = -(-len(frame) // _MOST_ROWS_BESIDE_A_FILE) if out else 1
    table, left_out = forecast_text(frame[::every], shutil.get_terminal_size().columns)
    options, sources = forecast.options, ", ".join(frame["source"].unique())
    lines = [f"Issued {forecast.issue_text()}. Made by: {sources}.", table]
    if options.thresholds or not options.site_kind.generates:
        lines += peak_sentences(forecast.peak_rows, forecast.clock, options, forecast.unit)
    if is_page(out):
        lines.append(f"The page is {out}.")
    elif out:
        lines.append(f"All {len(frame)} rows are in {out}.")
    elif left_out:
        lines.append(f"{len(left_out)} more columns, from {left_out[0]} on, need --out or a pipe.")
    print(printable("\n".join(lines)))


def say_if_long_past(issued: pd.Timestamp) -> None:
    """Remind the user that a forecast from old readings is not one of the present."""
    age = pd.Timestamp.now(issued.tz) - issued
    # A plain clock may be that of any zone.
    if age > pd.Timedelta(hours=3 if issued.tz else 27):
        ago = f"{age.days:,} days" if age.days > 1 else f"{age // pd.Timedelta(hours=1)} hours"
        print(
            f"spancast: this forecast is issued where the readings end, at "
            f"{issued.isoformat(timespec='minutes')}, which is {ago} ago. For the present, "
            f"add newer readings or pass --issued {'now' if issued.tz else 'with the time'}.",
            file=sys.stderr,
        )


def run_forecast(args: argparse.Namespace) -> None:
    """`spancast forecast`."""
    try:
        model = forecaster_from(args).fit(args.files or None, issued=args.issued)
    except Unavailable as fault:
        model = _without_weather(args, fault)
    deliver(model, forecast := model.predict(args.issued), args)
    if args.to:
        send_table(args.to, forecast.to_frame().assign(site=_site_name(model, args)))


def _without_weather(args: argparse.Namespace, fault: Unavailable) -> Forecaster:
    """Fit on the readings alone, after the weather could not be fetched, and note that `fault`.

    At gate closure such a forecast is better than none. If it fails too, `fault` is raised.
    """
    args.weather = None
    try:
        model = forecaster_from(args).fit(args.files or None, issued=args.issued)
    except InputError:
        raise fault from None
    sentence = f"{fault.message} This forecast is the fallback's, without weather."
    tell(Note("weather-unusable", sentence))
    return model


def run_fit(args: argparse.Namespace) -> None:
    """`spancast fit`. A file that stood at --out is kept as a copy."""
    model, out = forecaster_from(args).fit(args.files or None), Path(args.out)
    with locked(out):
        stem = f"{out.name.removesuffix('.spancast')}.replaced"
        copy = allow_replacing(model, out, stem)
        history = model.save(out).site.history
    held = f"readings up to {history.clock.text(history.end)}" if len(history.values) else None
    print(f"Saved {args.out}, with {held or 'no readings'}.")
    if copy:
        print(f"The file that stood there is now {copy}.")
    print(f"Give it new readings with: spancast update {shlex.quote(args.out)} NEW.csv")


def run_update(args: argparse.Namespace) -> None:
    """`spancast update`."""
    # Delivered under the lock, so that an older forecast cannot replace a newer one.
    with opened(args.model) as model:
        held, own = model.site.history.end, model.read_options
        readings = queried(args.files or None, args.query or own.query, held)
        sql = args.weather_query or own.weather_query
        news = readings, queried(args.weather, sql, held, "--weather-query"), args.issued
        more = {name: getattr(args, name) for name in ("blend", "accept", "withdraw")}
        plans = queried(args.plans, args.plans_query or own.plans_query, None, "--plans-query")
        forecast = update(model, args.model, *news, plans=plans, **more)
        deliver(model, forecast, args)
    if folder := folder_of(model, args.model):
        from spancast.fleet.run import refresh

        refresh(folder.path.absolute().parent, [folder.name])
    if args.to:
        send_archives(args.to, {_site_name(model, args): Path(args.model)})


def run_explain(args: argparse.Namespace) -> None:
    """`spancast explain`."""
    from spancast.report.text import printable

    explanation = current(args.model).site.explain_last()
    if args.json:
        print(json.dumps(explanation.facts, indent=2))
        return
    more = explanation.details
    if more and not args.all:
        more = "For how the model was chosen, such as its rules or its Pareto front, pass --all."
    print(printable(f"{explanation.text}\n\n{more}".rstrip()))
