"""The spans of --accept, on the site's clock."""

from collections.abc import Iterable

import pandas as pd

from spancast.errors import InputError
from spancast.history.clock import Clock
from spancast.readings.cells.zones import parse_moment

_NO_END = 2**40


def accepted_spans(spans: Iterable[str], clock: Clock) -> list[list[int]]:
    """Each as [from, to) in seconds. TO is included: that reading, or that whole day."""

    def moment(text: object) -> int:
        return int(parse_moment(text, clock.zone, "--accept").timestamp())

    found = []
    for span in spans:
        first, slash, last = (part.strip() for part in span.partition("/"))
        last = last if slash else first
        stop = moment(last) + 1 if last else _NO_END
        if len(last) == len("2024-03-01"):
            stop = moment(pd.Timestamp(last) + pd.Timedelta(days=1))
        if stop <= moment(first):
            raise InputError(f"--accept {span}: it ends before it starts. Give FROM/TO.")
        found.append([moment(first), stop])
    return found
