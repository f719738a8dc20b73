"""Holidays, worked weekends, and which days are the weekend."""

import numpy as np
import pandas as pd
import pytest
from generated import town_load

import spancast as sc
from spancast.history.public_holidays import holiday_days, region_hint, worked_days
from spancast.methods.load.calendar import SUNDAY, find_last_day_off


def day(text):
    return (pd.Timestamp(text) - pd.Timestamp(0)).days


def test_britain_alone_has_easter_monday_and_the_august_holiday():
    found = holiday_days("GB", day("2024-01-01"), day("2024-01-01"))
    assert {day("2024-04-01"), day("2024-08-26")} <= set(found)
    assert day("2024-08-26") not in holiday_days("GB-SCT", found[0], found[0])


def test_a_country_whose_regions_add_holidays_gets_a_hint():
    today = day("2024-06-01")
    assert "GB-SCT" in region_hint("GB", today) and "AU-" in region_hint("au", today)
    assert region_hint("GB-SCT", today) is None and region_hint("NL", today) is None
    with pytest.warns(sc.SpancastWarning, match="England"):
        sc.LoadForecaster(holidays="GB").fit(town_load(8))


def test_a_worked_sunday_in_china_is_forecast_as_a_working_day():
    assert day("2024-04-28") in worked_days("CN", day("2024-01-01"), day("2024-01-01"))
    table = town_load(20, start="2024-04-08")[["load"]]
    worked, off = (
        sc.LoadForecaster(holidays=place).fit(table).predict().to_frame()["median"].mean()
        for place in ("CN", None)
    )
    assert worked > 1.07 * off


@pytest.mark.parametrize(("later", "sign", "last_day_off"), [(0, 1, 6), (-1, 1, 5), (0, -1, 6)])
def test_the_weekend_is_found_from_the_load(later, sign, last_day_off):
    """A busy weekend, as in homes, does not make the quietest weekdays the weekend."""
    table = town_load(56)
    load = sign * np.log(table.load.to_numpy()).reshape(-1, 24)
    assert find_last_day_off(day("2024-01-01") + later + np.arange(56), load) == last_day_off


def test_noise_has_the_usual_weekend():
    loads = np.random.default_rng(0).normal(size=(50, 28, 1)) + np.zeros(24)
    assert sum(find_last_day_off(np.arange(28), load) != SUNDAY for load in loads) <= 2
