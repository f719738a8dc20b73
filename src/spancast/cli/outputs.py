"""Keep an output from taking the place of something that cannot be made again."""

import argparse
import os
from pathlib import Path

from spancast.errors import InputError
from spancast.operation.archive import is_archive
from spancast.operation.overwriting import files_among
from spancast.storage.model_file import is_model

_INPUTS = (
    "files",
    "weather",
    "blend",
    "model",
    "forecasts",
    "actuals",
    "against",
    "sites",
    "prices",
)
_FILES_IN_FOLDER = {
    "backtest": ("forecasts.csv", "actuals.csv", "ranking.csv", "scores.json", "report.html"),
    "score": ("scores.json", "report.html"),
    "reserve": ("reserve.csv", "scores.json", "report.html"),
    "demo": (),
    "fleet": (),
}


def is_page(out: str | None) -> bool:
    return Path(out or "").suffix.lower() in (".html", ".htm")


def _beside(out: str | None, word: str) -> str | None:
    """forecast.WORD.csv for forecast.csv. Nothing stands beside a pipe or a device."""
    if not out or (Path(out).exists() and not Path(out).is_file()) or out.startswith("/dev/std"):
        return None
    return f"{out.rpartition('.')[0] if is_page(out) else out.removesuffix('.csv')}.{word}.csv"


def scenarios_path(out: str | None) -> str | None:
    return _beside(out, "scenarios")


def peaks_path(out: str | None) -> str | None:
    return _beside(out, "peaks")


def check_outputs(args: argparse.Namespace) -> None:
    """Refuse an --out that cannot be written, or that would replace an input or a model.

    Every command passes through here before it does any work.
    """
    given = [getattr(args, name, None) or [] for name in _INPUTS]
    inputs = files_among(one for value in given for one in _as_list(value))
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


def _outputs(args: argparse.Namespace) -> list[Path]:
    if args.command in _FILES_IN_FOLDER:
        if Path(args.out).exists() and not Path(args.out).is_dir():
            raise InputError(f"--out {args.out} is a file. Name a folder.")
        return [Path(args.out, name) for name in _FILES_IN_FOLDER[args.command]]
    is_forecast = args.command in ("forecast", "update")
    beside = (scenarios_path(args.out), peaks_path(args.out)) if is_forecast else ()
    return [Path(name) for name in (args.out, *beside) if name]


def _require_writable(path: Path, out: str) -> None:
    if path.exists() and not path.is_file():
        return
    folder = next(one for one in path.resolve().parents if one.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"--out {out}: nothing can be written in {folder}. Name another place.")


def _as_list(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value
