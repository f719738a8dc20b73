"""Tomorrow's hours, forecast at 10:00, on 26 public series, beside LightGBM and last week.

Results on these series were looked at while the methods were designed. `held_out` has fresh ones.
"""

from collections.abc import Iterator
from pathlib import Path

from benchmarks._cases import SERIES, public_cases
from benchmarks._measure import Row
from benchmarks._peers import compared


def run(data: Path) -> Iterator[Row]:
    for group in SERIES:
        yield from compared(group.capitalize(), public_cases(data, group))
