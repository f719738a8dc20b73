"""Each command, declared once: its purpose, its function, its examples and its arguments."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from spancast.options import NOT_FOR_RESERVE, ForecastOptions, ReadOptions


class Argument:
    """One argument, with its placeholder and help, and any other settings that argparse takes."""

    def __init__(self, name: str, metavar: str | None, meaning: str, **settings: Any) -> None:
        self.name, self.metavar = name, metavar
        self.settings: dict[str, Any] = dict(
            settings, help=meaning, **({"metavar": metavar} if metavar else {})
        )


class Command(NamedTuple):
    """One command of `spancast`."""

    purpose: str
    function: str
    """Where it is in this package. Only the chosen command is imported, to start quickly."""
    examples: list[str]
    arguments: list[Argument]
    options: Sequence[str] = ()
    """The declared options of a site that it also takes."""
    files_in_folder: Sequence[str] | None = None
    """What it writes in --out, if that is a folder."""


def _switch(name: str, meaning: str) -> Argument:
    return Argument(name, None, meaning, action="store_true")


def _repeated(name: str, metavar: str, meaning: str) -> Argument:
    return Argument(name, metavar, meaning, action="append")


def _folder(meaning: str) -> Argument:
    return Argument("--out", "DIR", meaning, required=True)


def _about_forecasts(prefix: str, table: str) -> list[Argument]:
    """The arguments that say how to read one of the tables that `score` takes."""
    column = f"the point forecast in {table}, if its name does not tell"
    stamps = f"which end of a period the stamps of {table} name"
    zone = f"the zone of the stamps of {table}, if not the readings'"
    return [
        Argument(f"--{prefix}-column", "NAME", column),
        Argument(f"--{prefix}-stamps", None, stamps, choices=("start", "end")),
        Argument(f"--{prefix}-tz", "ZONE", zone),
    ]


_OF_READING = ReadOptions.names()
_OF_A_SITE = ForecastOptions.names() + _OF_READING
_FILES = Argument("files", "FILE", "one or more files, or a glob", nargs="+")
_ANY_FILES = Argument(
    "files", "FILE", "one or more files, or a glob; none for a new plant", nargs="*"
)
_MODEL = Argument("model", "MODEL", "a file that fit wrote")
_WEATHER = Argument(
    "--weather",
    "FILE",
    "a weather forecast, runs with an issued column, or open-meteo to fetch them",
)
_PLANS = Argument("--plans", "FILE", "rows of start, end, and available, limit or shift")
_PRICES = _repeated(
    "--prices", "FILE", "day-ahead and imbalance prices, to settle the bids at; may be repeated"
)
_ISSUED = Argument(
    "--issued",
    "TIME",
    "issue at this time, or now; by default at the end of the last whole period read",
)
_FROM_THEN_ON = "issue forecasts from this time on, as they would have been issued live"
_TEST_FROM = Argument("--test-from", "TIME", _FROM_THEN_ON)
_OUT = Argument("--out", "FILE", "write the forecast here: .csv, .parquet, .json or .html")
_TO = Argument("--to", "URL", "also write to this database's table forecasts")
_ID = Argument("--id", "COLUMN", "one site for each value of this column of a long table")
_JOBS = Argument("--jobs", "N", "processes for many sites; by default one for each core", type=int)
_QUERIES = [
    Argument(name, "SQL", "for a database; by default the model's own")
    for name in ("--query", "--weather-query", "--plans-query")
]
_LEAD = "how far ahead the forecasts were made, if they have no issued column"
_PAGES = "each site's page; by default full for up to 50 sites, and none for more"
_REPORT = ("scores.json", "report.html")

COMMANDS = {
    "demo": Command(
        "forecast a real wind farm, and generated solar and load, with reports",
        "reports:run_demo",
        ["demo"],
        [Argument("--out", "DIR", "default: %(default)s", default="spancast-demo")],
        files_in_folder=(),
    ),
    "inspect": Command(
        "say how a file was understood, and what was flagged",
        "inspect:run",
        ["inspect export.csv --tz Europe/Madrid"],
        [_FILES, _ID, Argument("--out", "FILE", "write time, value and flag here")],
        ["kind", *_OF_READING],
    ),
    "forecast": Command(
        "learn from a file and forecast what comes next",
        "site:run_forecast",
        [
            "forecast farm.csv --kind wind --out forecast.html",
            "forecast town.csv --kind load --tz Europe/Madrid --known-ahead temperature",
            "forecast feeders.parquet --id feeder --kind load --out forecast.csv",
        ],
        [_ANY_FILES, _WEATHER, _PLANS, _ISSUED, _OUT, _TO, _ID, _JOBS],
        _OF_A_SITE,
    ),
    "backtest": Command(
        "replay the past, and score the forecasts",
        "reports:run_backtest",
        ["backtest farm.csv --kind wind --test-from 2024-06-01 --out tested"],
        [
            Argument("--test-from", "TIME", _FROM_THEN_ON, required=True),
            _folder("for forecasts.csv, scores.json, report.html"),
            *(_FILES, _WEATHER, _PLANS, _PRICES, _ID, _JOBS),
        ],
        _OF_A_SITE,
        ["forecasts.csv", "actuals.csv", "ranking.csv", *_REPORT],
    ),
    "fit": Command(
        "learn from a file and save the model",
        "site:run_fit",
        ["fit town.csv --kind load --tz Europe/Madrid --out town.spancast"],
        [
            _ANY_FILES,
            _WEATHER,
            _PLANS,
            Argument("--out", "MODEL", "such as site.spancast", required=True),
        ],
        _OF_A_SITE,
    ),
    "update": Command(
        "give a saved model new readings, and issue the next forecast",
        "site:run_update",
        ["update town.spancast today.csv --out forecast.csv"],
        [
            *(_MODEL, _WEATHER, _PLANS, _ISSUED, _OUT, _TO, *_QUERIES),
            Argument("files", "NEW", "new readings; overlap is harmless", nargs="*"),
            _repeated("--blend", "FILE", "a vendor's newer forecast, or NAME=FILE"),
            _repeated("--accept", "FROM/TO", "these readings are real"),
            _repeated("--withdraw", "FROM/TO", "remove these misdated readings"),
        ],
    ),
    "explain": Command(
        "say what a saved model has learned, and what drove its forecast",
        "site:run_explain",
        ["explain town.spancast"],
        [
            _MODEL,
            _switch("--all", "add the rules or the Pareto front"),
            _switch("--json", "print the facts as JSON"),
        ],
    ),
    "reduce": Command(
        "find the attributes and rules that decide a table",
        "reduce:run",
        ["reduce table.csv --decision fault"],
        [
            Argument("table", "TABLE", "one row for each case"),
            Argument("--decision", "COLUMN", "by default the last column"),
            _switch("--all", "list every reduct"),
            _switch("--json", "print JSON"),
        ],
        ["where", "sheet", "encoding"],
    ),
    "score": Command(
        "score anyone's forecasts against what happened",
        "reports:run_score",
        ["score ours.csv farm.csv --against vendor.csv --prices prices.csv"],
        [
            Argument("forecasts", "FORECASTS", "an archive, or anyone's file"),
            Argument("actuals", "ACTUALS", "the readings"),
            Argument("--against", "OTHER", "compare with these forecasts"),
            Argument("--out", "DIR", "for scores.json and report.html"),
            _switch("--json", "print what scores.json holds"),
            Argument("--lead", "24h", _LEAD, default="24h"),
            _PRICES,
            *_about_forecasts("forecast", "FORECASTS"),
            *_about_forecasts("against", "OTHER"),
        ],
        ["kind", "coverage", "period", "delay", "intervals", "gate", *_OF_READING],
        _REPORT,
    ),
    "reserve": Command(
        "size the reserve for net load: load less wind and solar",
        "reports:run_reserve",
        ["reserve grid.csv --load demand --wind power --out next"],
        [
            Argument("--load", "COLUMN", "the column of load", required=True),
            Argument("--wind", "COLUMN", "the column of wind power"),
            Argument("--solar", "COLUMN", "the column of solar power"),
            Argument(
                "--models", "DIR", "keep the models here, so that later runs only update them"
            ),
            Argument(
                "--risk", "0.025", "the chance of a shortfall in each direction", default="0.025"
            ),
            *(_FILES, _WEATHER, _TEST_FROM, _ISSUED, _folder("for reserve.csv and the report")),
        ],
        [name for name in _OF_A_SITE if name not in NOT_FOR_RESERVE],
        ["reserve.csv", *_REPORT],
    ),
    "fleet": Command(
        "fit or update every site in a list",
        "fleet:run",
        ["fleet sites.toml --out fleet"],
        [
            Argument("sites", "SITES.toml", "the list of sites and groups"),
            *(_folder("each site gets DIR/NAME/"), _TO, _TEST_FROM, _ISSUED, _JOBS),
            Argument("--pages", None, _PAGES, choices=("full", "brief", "none")),
            Argument("--cluster", "ADDRESS", "run on this Dask scheduler"),
        ],
        files_in_folder=(),
    ),
    "serve": Command(
        "serve a fleet's folder over HTTP",
        "serve:run",
        ["serve fleet"],
        [
            Argument("folder", "DIR", "the --out of fleet"),
            Argument("--host", None, "any other than loopback needs a token", default="127.0.0.1"),
            Argument("--port", None, "default: %(default)s", type=int, default=8000),
            Argument("--token-file", "FILE", "ask callers for this token; or set SPANCAST_TOKEN"),
        ],
    ),
}
