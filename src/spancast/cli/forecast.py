"""`spancast forecast`."""

import argparse

from spancast.cli.outputs import scenarios_path
from spancast.cli.site import deliver, forecaster_from
from spancast.errors import InputError
from spancast.forecasting.forecaster import Forecaster
from spancast.notes import Note, tell
from spancast.weather.answers import Unavailable


def run(args: argparse.Namespace) -> None:
    if args.scenarios and not scenarios_path(args.out):
        raise InputError("--scenarios are written beside the forecast. Pass --out forecast.csv.")
    try:
        model = forecaster_from(args).fit(args.files or None, issued=args.issued)
    except Unavailable as fault:
        model = _without_weather(args, fault)
    deliver(model, model.predict(args.issued), args)


def _without_weather(args: argparse.Namespace, fault: Unavailable) -> Forecaster:
    """At gate closure, a forecast from the readings alone is better than none."""
    args.weather = None
    try:
        model = forecaster_from(args).fit(args.files or None, issued=args.issued)
    except InputError:
        raise fault from None
    sentence = f"{fault.message} This forecast is the fallback's, without weather."
    tell(Note("weather-unusable", sentence))
    return model
