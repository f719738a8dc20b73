"""The commands that write a report into a folder: backtest, score, reserve and demo."""

import argparse
from pathlib import Path

from spancast.cli.site import forecaster_from, given_options, say_if_long_past
from spancast.errors import Interface
from spancast.evaluation.backtest import backtest
from spancast.evaluation.score import score
from spancast.evaluation.scored import json_text
from spancast.report import tables
from spancast.report.text import printable, table_text

_SCORE_OPTIONS = ["against", "prices", "lead"]
_SCORE_OPTIONS += [f"{a}_{b}" for a in ("forecast", "against") for b in ("column", "stamps", "tz")]


def run_backtest(args: argparse.Namespace) -> None:
    """`spancast backtest`."""
    forecaster = forecaster_from(args)
    result = backtest(forecaster, args.files, test_from=args.test_from, prices=args.prices)
    result.interface = Interface.COMMAND
    result.save(args.out)
    print(printable(f"{result.verdict}\nThe report is {Path(args.out) / 'report.html'}."))


def run_score(args: argparse.Namespace) -> None:
    """`spancast score`."""
    own = {name: getattr(args, name) for name in _SCORE_OPTIONS}
    result = score(args.forecasts, args.actuals, **own, **given_options(args))
    result.interface = Interface.COMMAND
    if args.out:
        result.save(args.out)
    if args.json:
        print(json_text(result.scores), end="")
        return
    parts = [result.verdict, table_text(tables.summary(result.scores))]
    if args.against:
        parts.insert(1, table_text(tables.head_to_head(result.scores)))
    if args.out:
        parts.append(f"The report is {Path(args.out) / 'report.html'}.")
    print(printable("\n\n".join(parts)))


def run_reserve(args: argparse.Namespace) -> None:
    """`spancast reserve`."""
    from spancast.reserve.sizing import size_reserve

    table = Path(args.out) / "reserve.csv"
    own = ("load", "wind", "solar", "risk", "test_from", "issued", "weather", "models")
    given = {name: getattr(args, name) for name in own} | given_options(args)
    reserve = size_reserve(args.files, **given)
    reserve.interface = Interface.COMMAND
    reserve.save(args.out)
    print(printable(f"{reserve.verdict}\nSee {table} and {table.with_name('report.html')}."))
    if args.test_from is None and args.issued is None:
        say_if_long_past(reserve.to_frame()["issued"].iloc[0])


def run_demo(args: argparse.Namespace) -> None:
    """`spancast demo`."""
    from spancast.demo import parts

    folder = Path(args.out)
    parts.write_inputs(folder)
    for kind in parts.PARTS:
        result, report = parts.run(kind, folder), folder / kind / "report.html"
        print(f"{result.title}\n{result.verdict}\nOpen {report} in a browser.\n", flush=True)
    print(
        "Beside each report are its scores, the forecasts tested, and the next forecast.\n"
        f"Now try: spancast forecast {folder / 'farm.csv'} --kind wind"
    )
