"""How `--help` is laid out: an example, then the common options, then the rest under headings."""

import argparse
import re
from typing import Any

COMMON, READING, OTHER = "common options", "reading the file", "other options"
_HEADINGS = {
    COMMON: "kind column id tz unit weather known-ahead horizon test-from out",
    "the site": "location holidays capacity cut-out observed",
    "when to forecast": "issued issue-at gate period delay",
    "the band": "coverage quantiles scenarios intervals",
    "outages, curtailment and switching": "plans available limit curtailed",
    "trading": "imbalance-costs prices ramp blend",
    "overloads": "threshold threshold-low",
    "the forecast files": "lead forecast-column forecast-stamps forecast-tz against-column "
    "against-stamps against-tz",
    "databases": "query weather-query plans-query to",
    READING: "accept withdraw",
    OTHER: "weather-models method seed jobs help",
}
"""The headings in order, each with its options. A command's own options are common ones."""
_HEADING_OF = {f"--{name}": title for title, names in _HEADINGS.items() for name in names.split()}
_MOST_WITHOUT_HEADINGS = 8
_HELP_COLUMN = 30

EXAMPLES = {
    "demo": ["demo"],
    "inspect": ["inspect export.csv --tz Europe/Madrid"],
    "forecast": [
        "forecast farm.csv --kind wind --out forecast.html",
        "forecast town.csv --kind load --tz Europe/Madrid --known-ahead temperature",
        "forecast feeders.parquet --id feeder --kind load --out forecast.csv",
    ],
    "backtest": ["backtest farm.csv --kind wind --test-from 2024-06-01 --out tested"],
    "fit": ["fit town.csv --kind load --tz Europe/Madrid --out town.spancast"],
    "update": ["update town.spancast today.csv --out forecast.csv"],
    "explain": ["explain town.spancast"],
    "reduce": ["reduce table.csv --decision fault"],
    "score": ["score ours.csv farm.csv --against vendor.csv --prices prices.csv"],
    "reserve": ["reserve grid.csv --load demand --wind power --out next"],
    "fleet": ["fleet sites.toml --out fleet"],
    "serve": ["serve fleet"],
}


def heading_of(flag: str, otherwise: str) -> str:
    """The heading under which an option is listed."""
    return _HEADING_OF.get(flag, otherwise)


class Formatter(argparse.RawDescriptionHelpFormatter):
    """Keeps the lines of an example, and sets each option's meaning beside it."""

    def __init__(self, prog: str, **settings: Any) -> None:
        super().__init__(prog, max_help_position=_HELP_COLUMN, **settings)


def command_help(
    parser: argparse.ArgumentParser, options: list[tuple[str, argparse.Action]]
) -> str:
    """The help of one command. `options` has each of its arguments, with its heading."""
    name, formatter = parser.prog.split()[-1], Formatter(parser.prog)
    needed = [one for _, one in options if one.required or not one.option_strings]
    words = [
        *(f" {_usage(one)}" for one in sorted(needed, key=lambda one: len(one.option_strings)))
    ]
    formatter.add_usage(f"%(prog)s{''.join(words)} [options]", [], [])
    formatter.add_text(re.sub("^.", lambda first: first[0].upper(), f"{parser.description}."))
    formatter.add_text("\n  spancast ".join(["example:", *EXAMPLES[name]]))
    order = list(_HEADING_OF)
    sections: dict[str, list[argparse.Action]] = {title: [] for title in ("arguments", *_HEADINGS)}
    for heading, one in options:
        is_short = len(options) <= _MOST_WITHOUT_HEADINGS
        sections[(COMMON if is_short else heading) if one.option_strings else "arguments"].append(
            one
        )

    def place(one: argparse.Action) -> int:
        return next((order.index(flag) for flag in one.option_strings if flag in order), -1)

    for title, own in sections.items():
        formatter.start_section(title)
        formatter.add_arguments(sorted(own, key=place))
        formatter.end_section()
    return formatter.format_help()


def _usage(argument: argparse.Action) -> str:
    """A needed argument as the usage line gives it, such as "FILE..." or "--out DIR"."""
    words = " ".join([*argument.option_strings, str(argument.metavar)])
    return {"+": f"{words}...", "*": f"[{words}...]"}.get(str(argument.nargs), words)
