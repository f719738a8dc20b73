"""Small files with known content, for the reader's tests."""

import re

import numpy as np
import pandas as pd
import pytest

from spancast.errors import InputError
from spancast.readings.reader import read


def series(start="2024-01-10", periods=72, freq="h", tz=None):
    """Readings of 1,000 to 5,000, in quarters so that every spelling is exact."""
    values = np.random.default_rng(7).integers(4000, 20000, periods) / 4
    return pd.Series(values, pd.date_range(start, periods=periods, freq=freq, tz=tz))


def text(header, truth, row, *footer):
    """A file whose lines `row(stamp, value)` writes."""
    lines = [row(stamp, value) for stamp, value in truth.items()]
    return "\n".join([*([header] if header else []), *lines, *footer, ""]).encode()


def plain(truth, header="time,power", stamp="%Y-%m-%d %H:%M"):
    return text(header, truth, lambda t, v: f"{t:{stamp}},{v}")


def check(source, truth, **options):
    readings = read(source, **options)
    assert_holds(readings, truth)
    return readings


def assert_holds(readings, truth):
    found = readings.table[readings.column].dropna()
    assert (found.index.tz is None) == (truth.index.tz is None)
    assert list(found.index) == list(truth.index)
    np.testing.assert_allclose(found.to_numpy(), truth.to_numpy(), rtol=1e-14)


def refused(source, message, **options):
    with pytest.raises(InputError) as caught:
        read(source, **options)
    assert re.search(message, caught.value.message), caught.value.message
    assert "\n" not in str(caught.value)


def notes(readings):
    return " | ".join(readings.log.spoken(note) for note in readings.log.notes)
