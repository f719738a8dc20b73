"""The entry point: run a command, and turn what goes wrong into one line."""

import argparse
import gc
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

from spancast import databases, progress
from spancast.cli.commands import COMMANDS
from spancast.cli.parser import build_parser
from spancast.errors import InputError, Interface
from spancast.notes import Note, collected
from spancast.storage import atomic

_PARTLY_DONE, _BAD_INPUT, _INTERRUPTED = 1, 2, 130
"""Exit statuses."""


def _print_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    """Print a note, or a library's warning, as one line on standard error."""
    note = message.args[0] if isinstance(message, Warning) and message.args else message
    text = note.spelled(Interface.COMMAND) if isinstance(note, Note) else message
    print(f"spancast: warning: {text}", file=sys.stderr)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Pause garbage collection while importing, since what is imported is never garbage."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


def _check_databases(args: argparse.Namespace) -> None:
    """Refuse a --to that is no database's URL, and pass a stray --query on to where it fits.

    If the readings come from files, it becomes the query of the weather's or the plans' database.
    """
    if (to := getattr(args, "to", None)) and not databases.is_database(to):
        raise InputError("--to: give a URL such as sqlite:///grid.db. For a file, pass --out.")
    given = vars(args)
    if given.get("query") and not any(map(databases.is_database, given.get("files") or [])):
        for source in ("weather", "plans"):
            if databases.is_database(given.get(source)) and not given.get(f"{source}_query"):
                given[f"{source}_query"], given["query"] = given["query"], None


def _run(arguments: Sequence[str] | None) -> int:
    """Parse the arguments, check --out, and run the command. `args.notes` gathers what it tells."""
    words = sys.argv[1:] if arguments is None else arguments
    parser = build_parser(next((word for word in words if not word.startswith("-")), ""))
    args = parser.parse_args(arguments)
    if args.version:
        print(import_module("importlib.metadata").version("spancast"))
        return 0
    if args.command is None:
        parser.print_help()
        return _BAD_INPUT
    with _without_collecting() if arguments is None else nullcontext():
        command = resolve_name(f"spancast.cli.{COMMANDS[args.command].function}")
    if "out" in args:
        import_module("spancast.cli.outputs").check_outputs(args)
    _check_databases(args)
    with progress.shown(), warnings.catch_warnings(), collected(pass_on=True) as args.notes:
        warnings.showwarning = _print_warning
        return (_by_id_if_need_be(command, args) if "id" in args else command(args)) or 0


def _by_id_if_need_be(command: Callable[..., int | None], args: argparse.Namespace) -> int | None:
    """Run a command for one site, or for each site of a long table.

    A table with the column unique_id needs no --id. That is looked for only once the table has been
    refused as one site's, so that no other command pays for a second reading.
    """
    if args.id is None:
        try:
            return command(args)
        except InputError:
            if args.where or not import_module("spancast.cli.fleet").has_default_id(args):
                raise
    return int(resolve_name(f"spancast.cli.fleet:{args.command}_by_id")(args))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the `spancast` command.

    Returns the exit status: 0 if all was done, 1 if only a part was, and 2 if nothing was written.
    """
    # Every product here is small, and idle BLAS threads only burn CPU while they spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    commits = atomic.commits
    try:
        return _run(arguments)
    except InputError as fault:
        print(f"spancast: {databases.without_passwords(fault.message)}", file=sys.stderr)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as fault:
        place = f"{fault.filename}: " if fault.filename else ""
        print(f"spancast: {place}{fault.strerror or fault}.", file=sys.stderr)
    except KeyboardInterrupt:
        return _INTERRUPTED
    if atomic.commits == commits:
        return _BAD_INPUT
    print("spancast: Some files were written before that. It is safe to repeat.", file=sys.stderr)
    return _PARTLY_DONE
