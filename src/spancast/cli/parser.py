"""The parser of the command line. Its help has an example, and then the options under headings."""

import argparse
import re
from difflib import get_close_matches
from functools import partial
from typing import Any, NoReturn

from spancast.cli.commands import COMMANDS, Argument, Command
from spancast.errors import InputError
from spancast.kinds import KINDS
from spancast.options import ForecastOptions, ReadOptions, flag, kinds_taking, options_in

_COMMON, _READING, _OTHER = "common options", "reading the file", "other options"
_HEADINGS = {
    "arguments": "",
    _COMMON: "kind column id tz unit weather known-ahead horizon test-from out",
    "the site": "location holidays capacity cut-out observed",
    "when to forecast": "issued issue-at gate period delay",
    "the band": "coverage quantiles scenarios intervals",
    "outages, curtailment and switching": "plans available limit curtailed",
    "trading": "imbalance-costs prices ramp blend",
    "overloads": "threshold threshold-low",
    "the forecast files": "lead forecast-column forecast-stamps forecast-tz against-column "
    "against-stamps against-tz",
    "databases": "query weather-query plans-query to",
    _READING: "accept withdraw",
    _OTHER: "weather-models method seed jobs help",
}
"""The headings in order, each with its options. A command's own options are common ones."""
_HEADING_OF = {f"--{name}": title for title, names in _HEADINGS.items() for name in names.split()}
_PLACE_OF = {name: place for place, name in enumerate(_HEADING_OF)}
_MOST_WITHOUT_HEADINGS = 8
_LAYOUT = partial(argparse.RawDescriptionHelpFormatter, max_help_position=30)
"""Keeps the lines of an example, and sets each option's meaning beside it."""
_HELP = Argument("--help", None, "show this help message and exit", action="help")


class _Parser(argparse.ArgumentParser):
    """A parser whose errors are one line, and suggest the option that is spelled most alike."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        # As from Python 3.14. Earlier ones take the value in `--location -33.9,151.2` for a flag.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        flags = [flag(name) for name in ForecastOptions.names() + ReadOptions.names()]
        wrong = re.match(r"unrecognized arguments: (--[\w-]+)", message)
        near = (
            get_close_matches(wrong[1], flags, 1, 0.75) if wrong and wrong[1] not in flags else []
        )
        hint = f"Did you mean {near[0]}? " if near else ""
        raise InputError(f"{message}. {hint}See {self.prog} --help.")


def build_parser(chosen: str | None = None) -> argparse.ArgumentParser:
    """The parser of `spancast` and its commands. With `chosen`, only that one is complete."""
    parser = _Parser(
        prog="spancast",
        description="Wind, solar and electric load forecasts, with intervals that hold.",
        epilog="Start with: spancast demo. Each command has its own --help, with an example.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, command in COMMANDS.items():
        own = commands.add_parser(name, help=command.purpose, allow_abbrev=False, add_help=False)
        if chosen in (None, name):
            _complete(own, command)
    return parser


def _complete(parser: argparse.ArgumentParser, command: Command) -> None:
    """Give a command's parser its usage line, its examples and its arguments."""
    positional = [one for one in command.arguments if not one.name.startswith("-")]
    needed = positional + [one for one in command.arguments if one.settings.get("required")]
    parser.usage = " ".join(["%(prog)s", *map(_usage, needed), "[options]"])
    examples = "\n  spancast ".join(["example:", *command.examples])
    parser.description = f"{command.purpose[0].upper()}{command.purpose[1:]}.\n\n{examples}"
    parser.formatter_class = _LAYOUT
    arguments = [(_COMMON, one) for one in [*command.arguments, _HELP]]
    arguments += map(_declared, command.options)
    groups = {title: parser.add_argument_group(title) for title in _HEADINGS}
    for heading, one in sorted(arguments, key=lambda pair: _PLACE_OF.get(pair[1].name, -1)):
        is_short = len(arguments) <= _MOST_WITHOUT_HEADINGS
        title = _COMMON if is_short else _HEADING_OF.get(one.name, heading)
        names = ["-h", one.name] if one is _HELP else [one.name]
        groups["arguments" if one in positional else title].add_argument(*names, **one.settings)


def _declared(name: str) -> tuple[str, Argument]:
    """A site's option as an argument, with its docstring as its help, and its usual heading."""
    is_for_reading = name in ReadOptions.names()
    option = options_in(ReadOptions if is_for_reading else ForecastOptions)[name]
    meaning = re.sub(r"^[A-Z](?![a-z]*-[A-Z])", lambda first: first[0].lower(), option.meaning)
    meaning = meaning.removesuffix(".")
    if len(kinds := kinds_taking(name)) < len(KINDS):
        meaning = f"for {' and '.join(kinds)}: {meaning}"
    if option.default not in (None, ()):
        meaning += f" (default: {option.default})"
    action = "append" if option.repeats else "store"
    argument = Argument(flag(name), option.example, meaning.replace("%", "%%"), action=action)
    return _READING if is_for_reading else _OTHER, argument


def _usage(argument: Argument) -> str:
    """A needed argument as the usage line gives it, such as "FILE..." or "--out DIR"."""
    words = f"{argument.name} " * argument.name.startswith("-") + str(argument.metavar)
    return {"+": f"{words}...", "*": f"[{words}...]"}.get(argument.settings.get("nargs", ""), words)
