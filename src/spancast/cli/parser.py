"""The commands and their arguments. `main.py` names the function that runs each."""

import argparse
import re
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any, NoReturn

from spancast.cli.help import COMMON, OTHER, READING, command_help, heading_of
from spancast.errors import InputError
from spancast.kinds import KINDS
from spancast.options import (
    NOT_FOR_RESERVE,
    ForecastOptions,
    ReadOptions,
    flag,
    kinds_taking,
    options_in,
)

_ISSUED = "issue at this time, or now; by default at the end of the last whole period read"
_TEST_FROM = "issue forecasts from this time on, as they would have been issued live"


class _Parser(argparse.ArgumentParser):
    """A parser whose errors are one line, and whose help lists the options under headings."""

    def __init__(self, **settings: Any) -> None:
        self.is_chosen = True
        """Whether to add the site's options, which takes time that other commands can save."""
        self._listed: list[tuple[str, argparse.Action]] = []
        super().__init__(**settings)
        # As from Python 3.14. Earlier ones take the value in `--location -33.9,151.2` for a flag.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def add_argument(self, *names: str, heading: str = COMMON, **settings: Any) -> argparse.Action:
        """`heading` holds for an option that `help.py` does not place."""
        action = super().add_argument(*names, **settings)
        self._listed.append((heading_of(names[-1], heading), action))
        return action

    def format_help(self) -> str:
        is_command = " " in self.prog
        return command_help(self, self._listed) if is_command else super().format_help()

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. {_did_you_mean(message)}See {self.prog} --help.")


def _did_you_mean(message: str) -> str:
    """Suggest the option that is spelled most like an unknown one."""
    flags = [flag(name) for name in ForecastOptions.names() + ReadOptions.names()]
    wrong = re.match(r"unrecognized arguments: (--[\w-]+)", message)
    near = get_close_matches(wrong[1], flags, 1, 0.75) if wrong and wrong[1] not in flags else []
    return f"Did you mean {near[0]}? " if near else ""


def _add_options(parser: _Parser, group: Any, without: Collection[str] = ()) -> None:
    """Add a record's declared options, each with its docstring as its help."""
    if not parser.is_chosen:
        return
    for name, option in options_in(group).items():
        if name not in without:
            meaning = re.sub(r"^[A-Z](?![a-z]*-[A-Z])", lambda a: a[0].lower(), option.meaning)
            meaning = meaning.removesuffix(".")
            if len(kinds := kinds_taking(name)) < len(KINDS):
                meaning = f"for {' and '.join(kinds)}: {meaning}"
            if option.default not in (None, ()):
                meaning += f" (default: {option.default})"
            parser.add_argument(
                flag(name),
                heading=READING if group is ReadOptions else OTHER,
                metavar=option.example,
                help=meaning.replace("%", "%%"),
                action="append" if option.repeats else "store",
            )


def _add_files(parser: _Parser, optional: bool = False) -> None:
    meaning = "one or more files, or a glob" + ("; none for a new plant" if optional else "")
    parser.add_argument("files", nargs="*" if optional else "+", metavar="FILE", help=meaning)


def _add_weather(parser: _Parser) -> None:
    parser.add_argument(
        "--weather",
        metavar="FILE",
        help="a weather forecast, runs with an issued column, or open-meteo to fetch them",
    )


def _add_plans(parser: _Parser) -> None:
    parser.add_argument(
        "--plans", metavar="FILE", help="rows of start, end, and available, limit or shift"
    )


def _add_prices(parser: _Parser) -> None:
    meaning = "day-ahead and imbalance prices, to settle the bids at; may be repeated"
    parser.add_argument("--prices", action="append", metavar="FILE", help=meaning)


def _add_site(parser: _Parser, without: Collection[str] = (), may_be_new: bool = False) -> None:
    """Add the arguments that describe one site: its files, its weather and its options."""
    _add_files(parser, may_be_new)
    _add_weather(parser)
    if without is not NOT_FOR_RESERVE:
        _add_plans(parser)
    _add_options(parser, ForecastOptions, without)
    _add_options(parser, ReadOptions, without)


def _add_issue(parser: _Parser) -> None:
    parser.add_argument("--issued", metavar="TIME", help=_ISSUED)
    parser.add_argument(
        "--out", metavar="FILE", help="write the forecast here: .csv, .parquet, .json or .html"
    )
    _add_database(parser)


def _add_database(parser: _Parser) -> None:
    parser.add_argument("--to", metavar="URL", help="also write to this database's table forecasts")


def _add_id(parser: argparse.ArgumentParser, has_jobs: bool = True) -> None:
    meaning = "one site for each value of this column of a long table"
    parser.add_argument("--id", metavar="COLUMN", help=meaning)
    if has_jobs:
        meaning = "with --id, the number of processes; by default one for each core"
        parser.add_argument("--jobs", type=int, metavar="N", help=meaning)


def build_parser(chosen: str | None = None) -> argparse.ArgumentParser:
    """The parser of `spancast` and its commands. With `chosen`, only that one is complete."""
    parser = _Parser(
        prog="spancast",
        description="Wind, solar and electric load forecasts, with intervals that hold.",
        epilog="Start with: spancast demo. Each command has its own --help, with an example.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, purpose: str) -> _Parser:
        own = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        own.is_chosen = chosen in (None, name)
        return own

    demo = command("demo", "forecast a real wind farm, and generated solar and load, with reports")
    demo.add_argument("--out", default="spancast-demo", metavar="DIR", help="default: %(default)s")

    inspect = command("inspect", "say how a file was understood, and what was flagged")
    _add_files(inspect)
    _add_id(inspect, has_jobs=False)
    inspect.add_argument("--out", metavar="FILE", help="write time, value and flag here")
    _add_options(inspect, ForecastOptions, set(ForecastOptions.names()) - {"kind"})
    _add_options(inspect, ReadOptions)

    forecast = command("forecast", "learn from a file and forecast what comes next")
    _add_issue(forecast)
    _add_id(forecast)
    _add_site(forecast, may_be_new=True)

    backtest = command("backtest", "replay the past, and score the forecasts")
    backtest.add_argument("--test-from", required=True, metavar="TIME", help=_TEST_FROM)
    backtest.add_argument(
        "--out", required=True, metavar="DIR", help="for forecasts.csv, scores.json, report.html"
    )
    _add_prices(backtest)
    _add_id(backtest)
    _add_site(backtest)

    fit = command("fit", "learn from a file and save the model")
    fit.add_argument("--out", required=True, metavar="MODEL", help="such as site.spancast")
    _add_site(fit, may_be_new=True)

    update = command("update", "give a saved model new readings, and issue the next forecast")
    update.add_argument("model", metavar="MODEL", help="a file that fit wrote")
    update.add_argument("files", nargs="*", metavar="NEW", help="new readings; overlap is harmless")
    _add_weather(update)
    _add_plans(update)
    update.add_argument(
        "--blend", action="append", metavar="FILE", help="a vendor's newer forecast, or NAME=FILE"
    )
    update.add_argument(
        "--accept", action="append", metavar="FROM/TO", help="these readings are real"
    )
    update.add_argument(
        "--withdraw", action="append", metavar="FROM/TO", help="remove these misdated readings"
    )
    for query in ("--query", "--weather-query", "--plans-query"):
        update.add_argument(query, metavar="SQL", help="for a database; by default the model's own")
    _add_issue(update)

    explain = command("explain", "say what a saved model has learned, and what drove its forecast")
    explain.add_argument("model", metavar="MODEL", help="a file that fit wrote")
    explain.add_argument("--all", action="store_true", help="add the rules or the Pareto front")
    explain.add_argument("--json", action="store_true", help="print the facts as JSON")

    reduce = command("reduce", "find the attributes and rules that decide a table")
    reduce.add_argument("table", metavar="TABLE", help="one row for each case")
    reduce.add_argument("--decision", metavar="COLUMN", help="by default the last column")
    reduce.add_argument("--all", action="store_true", help="list every reduct")
    reduce.add_argument("--json", action="store_true", help="print JSON")
    _add_options(reduce, ReadOptions, set(ReadOptions.names()) - {"where", "sheet", "encoding"})

    score = command("score", "score anyone's forecasts against what happened")
    score.add_argument("forecasts", metavar="FORECASTS", help="an archive, or anyone's file")
    score.add_argument("actuals", metavar="ACTUALS", help="the readings")
    score.add_argument("--against", metavar="OTHER", help="compare with these forecasts")
    score.add_argument("--out", metavar="DIR", help="for scores.json and report.html")
    score.add_argument("--json", action="store_true", help="print what scores.json holds")
    score.add_argument(
        "--lead",
        default="24h",
        metavar="24h",
        help="how far ahead the forecasts were made, if they have no issued column",
    )
    _add_prices(score)
    for prefix, table in (("forecast", "FORECASTS"), ("against", "OTHER")):
        score.add_argument(
            f"--{prefix}-column",
            metavar="NAME",
            help=f"the point forecast in {table}, if its name does not tell",
        )
        score.add_argument(
            f"--{prefix}-stamps",
            choices=("start", "end"),
            help=f"which end of a period the stamps of {table} name",
        )
        score.add_argument(
            f"--{prefix}-tz",
            metavar="ZONE",
            help=f"the zone of the stamps of {table}, if not the readings'",
        )
    used = {"kind", "coverage", "period", "delay", "intervals", "gate"}
    _add_options(score, ForecastOptions, set(ForecastOptions.names()) - used)
    _add_options(score, ReadOptions)

    reserve = command("reserve", "size the reserve for net load: load less wind and solar")
    reserve.add_argument("--load", required=True, metavar="COLUMN", help="the column of load")
    reserve.add_argument("--wind", metavar="COLUMN", help="the column of wind power")
    reserve.add_argument("--solar", metavar="COLUMN", help="the column of solar power")
    reserve.add_argument(
        "--models", metavar="DIR", help="keep the models here, so that later runs only update them"
    )
    reserve.add_argument(
        "--risk",
        default="0.025",
        metavar="0.025",
        help="the chance of a shortfall in each direction",
    )
    reserve.add_argument("--test-from", metavar="TIME", help=_TEST_FROM)
    reserve.add_argument("--issued", metavar="TIME", help=_ISSUED)
    reserve.add_argument(
        "--out", required=True, metavar="DIR", help="for reserve.csv and the report"
    )
    _add_site(reserve, NOT_FOR_RESERVE)

    fleet = command("fleet", "fit or update every site in a list")
    fleet.add_argument("sites", metavar="SITES.toml", help="the list of sites and groups")
    fleet.add_argument("--out", required=True, metavar="DIR", help="each site gets DIR/NAME/")
    _add_database(fleet)
    fleet.add_argument("--test-from", metavar="TIME", help=_TEST_FROM)
    fleet.add_argument("--issued", metavar="TIME", help=_ISSUED)
    fleet.add_argument(
        "--jobs", type=int, metavar="N", help="local processes; by default one a core"
    )
    fleet.add_argument(
        "--pages",
        choices=("full", "brief", "none"),
        help="each site's page; by default full for up to 50 sites, and none for more",
    )
    fleet.add_argument("--cluster", metavar="ADDRESS", help="run on this Dask scheduler")

    serve = command("serve", "serve a fleet's folder over HTTP")
    serve.add_argument("folder", metavar="DIR", help="the --out of fleet")
    serve.add_argument("--host", default="127.0.0.1", help="any other than loopback needs a token")
    serve.add_argument("--port", type=int, default=8000, help="default: %(default)s")
    serve.add_argument(
        "--token-file", metavar="FILE", help="ask callers for this token; or set SPANCAST_TOKEN"
    )
    return parser
