import warnings

import numpy as np
import pytest

from spancast.history.public_holidays import holiday_days, region_hint


def day(text):
    return int(np.datetime64(text, "D").astype(int))


@pytest.mark.parametrize(
    ("place", "days_off", "worked"),
    [
        ("SE", ["2025-06-20", "2025-12-24", "2025-12-31"], ["2025-04-30", "2025-12-23"]),
        ("BR-SP", ["2025-03-03", "2025-03-04", "2025-07-09"], ["2025-03-06"]),
        ("UA", ["2021-01-07", "2025-01-01", "2025-12-25"], ["2025-01-07"]),
        ("IN-MH", ["2025-01-26", "2025-05-01"], ["2025-01-27"]),
    ],
)
def test_the_days_that_people_keep_are_holidays(place, days_off, worked):
    with warnings.catch_warnings(action="error"):
        found = holiday_days(place, day("2021-01-01"), day("2030-01-01"))
    assert set(map(day, days_off)) <= set(found) and not set(map(day, worked)) & set(found)


def test_a_place_without_holidays_says_so():
    assert "has no holidays in 2025" in region_hint("BV", day("2025-06-01"))
