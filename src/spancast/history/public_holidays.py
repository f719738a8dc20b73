"""Public holidays of a country or region, from the `holidays` package, which is slow to import."""

import datetime as dt
import re
import warnings
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from spancast.arrays import IntArray
from spancast.errors import InputError

_EPOCH = dt.date(1970, 1, 1)
_YEARS_AHEAD = 10
"""A model is given so many years of holidays, so that an update need not import the package."""
_MANY_MORE = 4
"""Days a year that a country's usual region must add, for its name to be worth asking for."""
_USUAL_REGIONS = {"GB": "ENG", "UK": "ENG", "GBR": "ENG"}
"""The package gives a country only the days that all its regions share. These lack too many."""
_ALSO_DAYS_OFF = {"BR": "optional", "DK": "optional", "JP": "bank", "UA": "workday"}
"""The package's category in which a country has days that are not public holidays in law, and that
most people keep: Carnival, Christmas Eve, the New Year's break. Ukraine's holidays are all working
days under martial law. The category "de_facto" counts in every country that has it."""


def calendar_of(place: str, years: range = range(0)) -> Any:
    """The package's calendar of the days off in a country or region, such as "ES" or "AU-VIC"."""
    import holidays
    from holidays.registry import EntityLoader

    country, _, region = re.sub("[-_/ ]", "-", place.strip(), count=1).partition("-")
    if country.upper() not in EntityLoader.get_country_codes():
        raise InputError(
            f"--holidays {place[:60]}: no such country. Give its ISO code, such as ES, "
            "or a region's, such as AU-VIC."
        )
    whole = holidays.country_holidays(country.upper())
    regions = {name.upper(): name for name in (*whole.subdivisions, *whole.subdivisions_aliases)}
    if region and region.upper() not in regions:
        known = ", ".join(whole.subdivisions)
        advice = f"Use one of {known}" if known else f"Pass {country.upper()} alone"
        raise InputError(f"--holidays {place[:60]}: no such region. {advice}.")
    region = region.upper() or _USUAL_REGIONS.get(country.upper(), "")
    wanted = ("public", "de_facto", _ALSO_DAYS_OFF.get(whole.country))
    categories = [name for name in whole.supported_categories if name in wanted]
    with warnings.catch_warnings():  # some calendars end before the years that are asked ahead
        warnings.simplefilter("ignore")
        return holidays.country_holidays(
            whole.country, regions.get(region), years, categories=categories
        )


def holiday_days(place: str | None, first_day: int, today: int) -> IntArray:
    """The holidays from `first_day` to years after `today`, as rising days since 1970."""
    return _days(calendar_of(place, _years(first_day, today)) if place else ())


def worked_days(place: str | None, first_day: int, today: int) -> IntArray:
    """Likewise, the weekend days that are worked in exchange for a holiday, as in China."""
    return _days(calendar_of(place, _years(first_day, today)).weekend_workdays if place else ())


def region_hint(place: str, today: int) -> str | None:
    """Advice, if a place has no holidays, or is a country whose regions mostly have their own."""
    return _hint(place.strip().upper(), _years(today, today)[:1])


@lru_cache(maxsize=64)
def _hint(country: str, year: range) -> str | None:
    """Advice on the `--holidays` code `country`, or None if it needs none.

    It is given if the code has no holidays in that year, if one region's were assumed, or if most
    of its regions have many more than the whole country.
    """
    if not len(whole := calendar_of(country, year)):
        return f"--holidays {country} has no holidays in {year[0]}. Name a neighbouring country."
    if not country.isalpha():
        return None
    if country in _USUAL_REGIONS:
        return (
            f"--holidays {country} takes the holidays of England and Wales. For Scotland pass "
            "GB-SCT, and for Northern Ireland GB-NIR."
        )
    more = [
        len(calendar_of(f"{country}-{region}", year)) - len(whole) for region in whole.subdivisions
    ]
    if not more or np.median(more) < _MANY_MORE:
        return None
    return (
        f"--holidays {country} has only the days that all its regions share, and most have "
        f"{np.median(more):.0f} more. Name the region, such as {country}-{whole.subdivisions[0]}."
    )


def _years(first_day: int, today: int) -> range:
    """The years from that of `first_day` to well after that of `today`. Days count from 1970."""
    first, last = ((_EPOCH + dt.timedelta(int(day))).year for day in (first_day, today))
    return range(first, last + _YEARS_AHEAD + 1)


def _days(dates: Iterable[dt.date]) -> IntArray:
    return np.array(sorted((date - _EPOCH).days for date in dates), np.int64)
