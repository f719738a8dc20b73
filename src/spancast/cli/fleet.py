"""`spancast fleet`."""

import argparse
import sys
from pathlib import Path

import pandas as pd

from spancast.cli.site import say_if_long_past
from spancast.errors import Interface
from spancast.fleet.concerns import named, ranked
from spancast.fleet.listing import PAGE, read_listing
from spancast.fleet.run import Fleet
from spancast.fleet.summary import headline
from spancast.fleet.workers import runner


def run(args: argparse.Namespace) -> int:
    fleet = Fleet(read_listing(args.sites), Path(args.out), args.issued, args.test_from, args.pages)
    with runner(args.jobs, args.cluster) as run_jobs:
        outcomes = fleet.run(run_jobs)
    failures = [outcome for outcome in outcomes if outcome.failed]
    for failure in failures:
        cause = failure.notes[0].spelled(Interface.FLEET)
        print(f"spancast: {failure.name} failed: {cause}", file=sys.stderr)
    print(headline(outcomes))
    sites = len(fleet.listing.sites)
    site_rows, group_rows = ranked(outcomes[:sites], outcomes[sites:])
    if doubtful := [row for row in site_rows + group_rows if row[1] and not row[0].failed]:
        print(f"Worth a look: {named(doubtful)}.")
    print(f"See {fleet.out / PAGE}")
    newest = max(outcomes, key=lambda outcome: outcome.moment or 0)
    if newest.issued and args.issued is None:
        say_if_long_past(pd.Timestamp(newest.issued))
    return 1 if failures else 0
