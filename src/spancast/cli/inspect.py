"""`spancast inspect`: what the reader understood of a file, and what it flagged."""

import argparse

from spancast.notes import collected
from spancast.options import ForecastOptions, ReadOptions
from spancast.readings import summary
from spancast.readings.reader import as_readings
from spancast.storage.tables import write_table


def run(args: argparse.Namespace) -> None:
    """Print how the files were read and what was flagged, and write the flags to any --out."""
    with collected():  # the summary below lists these notes
        readings = as_readings(args.files, ReadOptions.pick(vars(args)), kind=args.kind)
    flagged = summary.flagged_table(readings, ForecastOptions(kind=args.kind).kind)
    if args.out:
        write_table(flagged, args.out)
    print(readings.name)
    for label, fact in summary.understood(readings).items():
        print(f"  {label:<10} {fact}")
    findings = summary.findings(readings, flagged)
    print("Repaired or flagged:" if findings else "Nothing was repaired or flagged.")
    for finding in findings:
        print(f"  {finding}")
    if args.out:
        print(f"Wrote {args.out}")
