"""The rules of --out: it gets the format that its ending names, and replaces no input or model."""

import argparse
import os
import re
from importlib.util import find_spec
from pathlib import Path

from spancast.cli.commands import COMMANDS
from spancast.errors import InputError, missing_extra
from spancast.operation.archive import is_archive
from spancast.operation.folder import files_among
from spancast.storage.model_file import is_model

_INPUTS = "files weather plans blend model forecasts actuals against sites prices"
"""The arguments that name files to read."""
_TABLES, _PAGES = (".csv", ".parquet", ".json"), (".html", ".htm")
_NO_FORMAT = re.compile(r"|\.(txt|tmp|new|dat|out|[^a-z]+|\d[\w:+-]{5,})")
"""Endings that name no format, such as a date. They get CSV."""


def is_page(out: str | None) -> bool:
    """Whether --out names an HTML page."""
    return Path(out or "").suffix.lower() in _PAGES


def beside(out: str | None, word: str) -> str | None:
    """The path of a companion table to --out: forecast.WORD.csv beside forecast.csv or a page.

    It is None if there is no --out, or if that is a pipe or a device.
    """
    if not out or (Path(out).exists() and not Path(out).is_file()) or out.startswith("/dev/std"):
        return None
    ending = Path(out).suffix
    if ending.lower() in _TABLES:
        return f"{out.removesuffix(ending)}.{word}{ending}"
    return f"{out.removesuffix(ending) if is_page(out) else out}.{word}.csv"


def check_outputs(args: argparse.Namespace) -> None:
    """Refuse an --out that cannot be written, or that would replace an input or a model.

    Every command passes through here before it does any work.
    """
    if args.command == "forecast" and args.scenarios and not beside(args.out, "scenarios"):
        raise InputError("--scenarios are written beside the forecast. Pass --out forecast.csv.")
    if not args.out:
        return
    given = [getattr(args, name, None) or [] for name in _INPUTS.split()]
    inputs = files_among(one for own in given for one in ([own] if isinstance(own, str) else own))
    for path in _outputs(args):
        if path.is_dir():
            raise InputError(f"--out {args.out}: {path} is a folder. Name a file.")
        _require_writable(path, args.out)
        if path.is_file() and any(path.samefile(one) for one in inputs):
            what = "a file that this command reads"
        elif is_archive(path):
            what = "a model's archive of forecasts"
        elif args.command != "fit" and is_model(path):
            what = "a model"
        else:
            continue
        raise InputError(f"--out {args.out} would replace {path}, which is {what}. Name another.")
    _check_ending(args)


def _check_ending(args: argparse.Namespace) -> None:
    """Refuse an --out whose ending names another format than the command would write there."""
    ending = Path(args.out).suffix.lower()
    if args.command == "fit" or COMMANDS[args.command].files_in_folder is not None:
        if ending in _TABLES + _PAGES and not Path(args.out).exists():
            what = "a model, such as site.spancast" if args.command == "fit" else "a folder"
            raise InputError(
                f"--out {args.out}: {args.command} writes no {ending} file. Name {what}."
            )
        return
    endings = _TABLES if args.command == "inspect" else _TABLES + _PAGES
    if ending not in endings and not _NO_FORMAT.fullmatch(ending):
        choices = ", ".join(one for one in endings if one != ".htm")
        raise InputError(
            f"--out {args.out}: {ending} cannot be written. End it in one of {choices}."
        )
    if ending == ".parquet" and not find_spec("pyarrow"):
        raise missing_extra(f"--out {args.out}", "PyArrow", "parquet")


def _outputs(args: argparse.Namespace) -> list[Path]:
    """Every file that the command may write."""
    if (in_folder := COMMANDS[args.command].files_in_folder) is not None:
        if Path(args.out).exists() and not Path(args.out).is_dir():
            raise InputError(f"--out {args.out} is a file. Name a folder.")
        return [Path(args.out, name) for name in in_folder]
    words = ("scenarios", "peaks", "overloads") if args.command in ("forecast", "update") else ()
    return [Path(name) for name in (args.out, *(beside(args.out, one) for one in words)) if name]


def _require_writable(path: Path, out: str) -> None:
    """Refuse a path whose nearest existing folder cannot be written in."""
    if path.exists() and not path.is_file():
        return
    folder = next(one for one in path.resolve().parents if one.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"--out {out}: nothing can be written in {folder}. Name another place.")
