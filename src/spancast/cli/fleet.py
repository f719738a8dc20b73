"""`spancast fleet`, and `forecast` and `backtest` for a long table with --id."""

import argparse
import sys
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from spancast.cli.site import say_if_long_past
from spancast.databases import name_of
from spancast.errors import InputError, Interface
from spancast.fleet.fleet import Fleet
from spancast.fleet.outcome import named
from spancast.fleet.summary import headline, ranked
from spancast.notes import Note
from spancast.operation.folder import FLEET_PAGE


def run(args: argparse.Namespace) -> int:
    """Fit or update every listed site in its folder, or backtest them all."""
    fleet = Fleet.from_toml(args.sites, args.jobs)
    if args.test_from is None:
        outcomes = fleet.run(args.out, issued=args.issued, pages=args.pages, cluster=args.cluster)
    elif args.to:
        raise InputError("A backtest's forecasts are not live ones. Leave out --to.")
    elif args.issued is None:
        outcomes = fleet.backtest_in(args.out, args.test_from, args.cluster)
    else:
        raise InputError("A backtest issues at every scheduled time. Leave out --issued.")
    status = _name_failures(
        {one.name: one.notes[0] for one in outcomes if one.failed}, Interface.FLEET
    )
    print(headline(outcomes))
    sites, groups = ranked(outcomes)
    if doubtful := [one.name for one, notes in sites + groups if notes and not one.failed]:
        print(f"Worth a look: {named(doubtful)}.")
    print(f"See {Path(args.out) / FLEET_PAGE}")
    newest = max(outcomes, key=lambda outcome: outcome.moment or 0)
    if newest.issued and args.issued is None:
        say_if_long_past(pd.Timestamp(newest.issued))
    if args.to:
        print(f"Wrote {Fleet.send(args.out, args.to):,} rows to {name_of(args.to)}.")
    return status


def _name_failures(failed: Mapping[str, Note], interface: Interface) -> int:
    """Print each failure's cause. Returns the exit status."""
    for name, cause in failed.items():
        print(f"spancast: {name} failed: {cause.spelled(interface)}", file=sys.stderr)
    return 1 if failed else 0
