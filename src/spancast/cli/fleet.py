"""`spancast fleet`, and `inspect`, `forecast` and `backtest` for a long table with --id."""

import argparse
import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from spancast import progress
from spancast.cli.outputs import beside, is_page
from spancast.cli.site import given_options, say_if_long_past
from spancast.databases import name_of
from spancast.errors import InputError, Interface
from spancast.fleet import long_table
from spancast.fleet.fleet import Fleet
from spancast.fleet.listing import DEFAULT_ID, SOURCE_KEYS
from spancast.fleet.results import Framing
from spancast.fleet.summary import MOST_NAMED, ranked
from spancast.notes import Note, collected, tell
from spancast.operation.folder import FLEET_PAGE
from spancast.operation.sending import send_table
from spancast.options import ForecastOptions, ReadOptions
from spancast.readings import summary
from spancast.readings.reader import as_readings
from spancast.report.text import printable
from spancast.storage.tables import csv_text, write_table
from spancast.wording import listed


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
    failed = {one.name: one.notes[0] for one in outcomes if one.failed}
    status = _name_failures(failed, Interface.FLEET)
    counts = Counter(outcome.action for outcome in outcomes)
    print(", ".join(f"{counts[action]:,} {action}" for action in sorted(counts)) + ".")
    sites, groups = ranked(outcomes)
    if doubtful := [one.name for one, notes in sites + groups if notes and not one.failed]:
        print(f"Worth a look: {listed(doubtful, MOST_NAMED)}.")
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


def has_default_id(args: argparse.Namespace) -> bool:
    """Whether the command's table has several sites in a column that needs no --id."""
    with suppress(InputError, OSError), collected():
        return len(long_table.split(args.files, DEFAULT_ID, ReadOptions.pick(vars(args)))) > 1
    return False


def _fleet_from(args: argparse.Namespace) -> Fleet:
    """A fleet of the sites in a long table, with the command's options for each of them."""
    sources = {name: given for name in SOURCE_KEYS if (given := getattr(args, name, None))}
    return Fleet(id=args.id, jobs=args.jobs, **sources, **given_options(args))


def forecast_by_id(args: argparse.Namespace) -> int:
    """Forecast every site of a long table, into one table."""
    with collected() as notes:
        forecast = _fleet_from(args).fit(args.files, issued=args.issued).predict(args.issued)
    tell(*(note for note in notes if note.code != "failed"))
    frame = forecast.to_pandas()
    if is_page(args.out):
        replace(forecast.page(), interface=Interface.COMMAND).write(args.out)
    elif args.out:
        write_table(frame, args.out)
    else:
        sys.stdout.writelines(csv_text(frame))
    if args.scenarios:
        write_table(forecast.scenarios(), str(beside(args.out, "scenarios")))
    if (args.threshold, args.threshold_low) != (None, None) and (
        peaks := beside(args.out, "peaks")
    ):
        write_table(forecast.overloads(), str(beside(args.out, "overloads")))
        if any(part.peak_rows for part in forecast.parts.values()):
            write_table(forecast.peaks(), peaks)
    if args.to:
        send_table(args.to, frame.rename(columns={frame.columns[0]: "site"}))
    if args.out:
        print(f"Forecast {len(forecast.parts):,} sites. See {args.out}")
    return _name_failures(forecast.failed, Interface.COMMAND)


def backtest_by_id(args: argparse.Namespace) -> int:
    """Backtest every site of a long table, and rank them."""
    with collected():  # the report has the notes
        fleet = _fleet_from(args)
        result = fleet.backtest(args.files, test_from=args.test_from, prices=args.prices)
    result.interface = Interface.COMMAND
    result.save(args.out)
    print(printable(f"{result.verdict}\nThe report is {Path(args.out) / 'report.html'}."))
    return _name_failures(result.failures, Interface.COMMAND)


def inspect_by_id(args: argparse.Namespace) -> int:
    """Say in one line for each site of a long table what was read, repaired and flagged."""
    options, kind = ReadOptions.pick(vars(args)), ForecastOptions(kind=args.kind).kind
    sites = long_table.split(args.files, key := args.id or DEFAULT_ID, options)
    if not sites:
        raise InputError(f"{name_of(args.files[0])} has no rows. Give at least one.")
    flagged, failed = dict[str, pd.DataFrame](), {}
    for name in progress.track(list(sites), "Sites"):
        own = replace(options, where=(f"{key}={name}", *options.where))
        try:
            with collected():
                readings = as_readings(long_table.unshared([sites[name]]), own, kind=kind)
            table = summary.flagged_table(readings, kind)
        except InputError as fault:
            failed[name] = Note.of_failure(fault)
            continue
        if not flagged:
            print(f"{readings.name} has {len(sites):,} sites. The first, {name}, was read so:")
            for label, fact in summary.understood(readings).items():
                print(printable(f"  {label:<10} {fact}"))
        flagged[name] = table if args.out else table[:0]
        span = " to ".join(f"{readings.table.index[at]:%Y-%m-%d %H:%M}" for at in (0, -1))
        found = "; ".join(summary.findings(readings, table)) or "nothing was repaired or flagged"
        count = readings.table[readings.column].count()
        print(printable(f"{name}: {count:,} readings, {span}; {found}"))
    if args.out and flagged:
        write_table(Framing(key).stacked(flagged), args.out)
        print(f"Wrote {args.out}")
    return _name_failures(failed, Interface.COMMAND)
