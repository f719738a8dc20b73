"""The pretrained network as an expert: one site's state, and many sites through it as a batch.

The sites of one call must be of one kind, since loads and solar plants have weights of their own.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, Self, TypeVar

import numpy as np

from spancast.arrays import BoolArray, FloatArray, IntArray
from spancast.calibration.knots import MEDIAN
from spancast.methods.load.calendar import SiteCalendar
from spancast.methods.load.channels import Channel, channel_values
from spancast.methods.load.days import Days, LevelStep, View
from spancast.methods.load.periods import Paths
from spancast.models.loadnet import inputs
from spancast.models.loadnet.day_ahead import Draft, Past, draft_day
from spancast.models.loadnet.inputs import LAGS, WARM_UP, WEATHER_CHANNELS
from spancast.models.loadnet.intraday import OwnErrors, Today, quantiles
from spancast.models.loadnet.layers import shipped
from spancast.models.loadnet.memory import merged, pick, remember
from spancast.models.loadnet.weather_response import regression_terms

DAYS_BEFORE = LAGS + WARM_UP
"""The days before the first open one that are read again whenever a day is closed."""
_DAYS_AT_ONCE, _ROWS_AT_ONCE = 32, 64
"""A batch of about this size stays within the processor's cache."""

_Job = TypeVar("_Job")


class _Prepared(NamedTuple):
    """The network's forecasts from midnight, which serve every issue until the weather changes."""

    inputs: bytes
    """What they were made from."""
    drafts: FloatArray
    """(days, numbers) Each day's `Draft`, packed."""
    has_weather: BoolArray
    """(days * 24,) The hours for which some known-ahead column was known."""
    latest: dict[tuple[bytes, bytes, int], Paths]
    """The last forecast from these drafts, by the readings that it took. An hour's update records
    the forecast that is then asked for again."""


@dataclass
class NetworkState:
    """All that the network knows of one site. Its size does not grow with the history."""

    channels: list[Channel]
    calendar: SiteCalendar
    unit: float
    """The load is divided by this, to keep single precision well within its range."""
    today: int
    """The first local day that is not closed."""
    kind: str = "load"
    """Whose weights it runs with: "load" or "solar"."""
    sums: FloatArray = field(default_factory=lambda: np.zeros(0, np.float32))
    """The network's fading sums, packed into one vector. Only closing a day reads them."""
    at_midnight: FloatArray = field(default_factory=lambda: np.zeros(0, np.float32))
    """The network's `Past` and `OwnErrors` as today began, packed likewise."""
    last_days: FloatArray = field(default_factory=lambda: np.zeros((0, 0, 24), np.float32))
    """(WARM_UP, channels, 24) The last closed days' channels. NaN if unknown for weeks."""
    last_holidays: FloatArray = field(default_factory=lambda: np.zeros(WARM_UP, np.float32))
    temperatures: list[float] = field(default_factory=list)
    """The lowest and the highest temperature, in °C, at which load has been read."""
    steps: list[LevelStep] = field(default_factory=list)
    """The steps in the load's level that have been found, oldest first."""
    change: str | None = None
    """The sentence on a recent lasting change in the load, or "". None until one is sought."""
    prepared: _Prepared | None = field(default=None, init=False, repr=False, compare=False)
    """The drafts are made once a day, and never saved."""

    @classmethod
    def new(
        cls, channels: list[Channel], calendar: SiteCalendar, steps: list[LevelStep], days: Days
    ) -> Self:
        """The state before the first of `days`, which are still to be closed."""
        unit = float(np.nanmean(np.abs(days.load))) or 1.0
        return cls(channels, calendar, unit, days.first, steps=steps)

    @property
    def columns(self) -> int:
        """The number of known-ahead inputs other than temperature, sun and wind."""
        return sum(channel.place >= WEATHER_CHANNELS for channel in self.channels)

    def past(self) -> Past:
        """What the network knew as today began, as a batch of one."""
        return _at_midnight(self.at_midnight[None], self.columns)[0]

    def last_errors(self) -> FloatArray:
        """(7, 24) The last week's load less its like days', in the readings' unit. 0 if unread."""
        shapes = _shapes(self.columns).sums
        before = list(shapes.values())[: list(shapes).index("errors")]
        start = sum(map(math.prod, before))
        return self.unit * self.sums[start : start + 7 * 24].reshape(7, 24).astype(np.float64)

    def from_today(self, days: Days) -> tuple[FloatArray, FloatArray]:
        """The scaled weather inputs and the holiday flags, from WARM_UP days ago to the end of
        `days`.

        The days before today come from the saved state. An input that was unknown for weeks stays
        NaN.
        """
        ahead = days.between(self.today, days.stop)
        values = channel_values(self.channels, ahead.ahead)
        # Weather that comes back after weeks has no recent days to be compared with.
        values[:, np.isnan(self.last_days[-1, :, 0])] = np.nan
        return np.concatenate([self.last_days, values]), np.append(
            self.last_holidays, ahead.holiday
        )


def network_days(
    sites: Sequence[NetworkState],
    firsts: Iterable[int],
    load: FloatArray,
    channels: FloatArray,
    holiday: FloatArray,
) -> inputs.Days:
    """The load network's inputs for several sites, from arrays of the shape (sites, days, ...).

    `firsts` is each site's first day, and `channels` its scaled weather and other columns. The
    result lacks the first WARM_UP days, which only start the smoothed temperatures, and the last,
    which only says whether a holiday follows.
    """
    dates = np.add.outer(np.array(list(firsts)), np.arange(load.shape[1]))
    weekdays = [site.calendar.week.weekdays(own) for site, own in zip(sites, dates, strict=True)]
    # Whether each site has a temperature, sun, wind and known holidays.
    has = np.zeros((len(sites), 4), np.float32)
    for row, site in zip(has, sites, strict=True):
        row[[one.place for one in site.channels if one.place < WEATHER_CHANNELS]] = 1
        row[-1] = site.calendar.knows_holidays
    if sites[0].kind == "load":
        calendar = inputs.calendar_features(dates, np.stack(weekdays), holiday)
    else:
        calendar = inputs.ordinary_days(dates.shape)
    load = load / np.array([site.unit for site in sites])[:, None, None]
    return inputs.network_inputs(load[:, :-1], channels[:, :-1], has, calendar[:, :-1])


def close_days(jobs: Sequence[tuple[NetworkState, Days]]) -> None:
    """Add finished days to each site's fading sums, and store what the next day is forecast from.

    Sites of one shape go through the pretrained network together, and are changed in place. A
    site's days run from DAYS_BEFORE its first unlearned day to the day that becomes its `today`.
    """

    def shape(job: tuple[NetworkState, Days]) -> tuple[int, int]:
        return job[0].columns, len(job[1].load) - DAYS_BEFORE - 1

    for (columns, count), batch in _batches(jobs, shape):
        sites, days = zip(*batch, strict=True)
        for site, own in batch:
            site.calendar.knows_holidays |= bool(own.holiday.any())
        load, holiday = (
            np.stack([own.load for own in days]),
            np.stack([own.holiday for own in days]),
        )
        values = np.stack([channel_values(site.channels, own.ahead) for site, own in batch])
        given = network_days(sites, (own.first for own in days), load, values, holiday)
        # A new site has no sums, which is the same as sums of zero.
        shapes = _shapes(columns).sums
        empty = np.zeros(sum(math.prod(shape) for shape in shapes.values()), np.float32)
        stored = np.stack([site.sums if len(site.sums) else empty for site in sites])
        sums = dict(zip(shapes, _unpacked(stored, shapes.values()), strict=True))
        for first in range(0, count, _DAYS_AT_ONCE):
            window = pick(given, np.s_[:, first : first + LAGS + _DAYS_AT_ONCE])
            remembered = remember(shipped(sites[0].kind), sums, window)
            sums = remembered.sums

        at_midnight = _packed(x[:, -1] for x in (*remembered.past, *remembered.own_errors))
        recent = values[:, -1 - DAYS_BEFORE : -1]
        is_unknown = np.isnan(recent).all(axis=(1, 3), keepdims=True)
        filled = inputs.with_stand_ins(np.where(is_unknown, np.float32(0), recent))
        last_days = np.where(is_unknown, np.nan, filled[:, -WARM_UP:])
        for at, (site, packed) in enumerate(zip(sites, _packed(sums.values()), strict=True)):
            site.today, site.prepared, site.change = days[at].stop - 1, None, None
            site.sums, site.at_midnight = packed.copy(), at_midnight[at].copy()
            site.last_days = last_days[at].copy()
            site.last_holidays = holiday[at, -1 - WARM_UP : -1].copy()
            met = values[at, :, inputs.TEMPERATURE][~np.isnan(load[at])]
            if len(met := np.append(met[~np.isnan(met)], site.temperatures)):
                site.temperatures = [float(met.min()), float(met.max())]


def drafts_of(site: NetworkState, view: View) -> Draft:
    """The network's forecasts of the view's days from today on, made before any of today's
    readings.
    """
    return Draft(*_unpacked(_prepared([(site, view)])[0].drafts, _shapes(site.columns).draft))


def _prepared(jobs: Sequence[tuple[NetworkState, View]]) -> list[_Prepared]:
    """Each site's forecasts from midnight for the days in its view, before any of today's readings.

    They are cached on the site, and made again only when the weather or the holidays differ.
    """
    found, wanted = {}, []
    for at, (site, view) in enumerate(jobs):
        ahead = view.days.between(site.today, view.days.stop)
        key = ahead.ahead.tobytes() + ahead.holiday.tobytes()
        if site.prepared and site.prepared.inputs == key:
            found[at] = site.prepared
        else:
            wanted.append((at, site, ahead, key))
    for (columns, count), batch in _batches(wanted, lambda job: (job[1].columns, len(job[2].load))):
        sites, net = [job[1] for job in batch], shipped(batch[0][1].kind)
        each = (site.from_today(ahead) for _, site, ahead, _ in batch)
        values, holiday = (np.stack(part) for part in zip(*each, strict=True))
        unread = np.full((*holiday.shape, 24), np.nan)
        firsts = (site.today - WARM_UP for site in sites)
        days = merged(network_days(sites, firsts, unread, values, holiday))
        stored = np.stack([site.at_midnight for site in sites]).repeat(count - 1, axis=0)
        lead = np.tile(np.arange(count - 1, dtype=np.float32), len(sites))
        draft = draft_day(
            net, _at_midnight(stored, columns)[0], days, regression_terms(net, days), lead
        )
        drafts = _packed(draft).reshape(len(sites), count - 1, -1)
        has_weather = ~np.isnan(values[:, WARM_UP:-1]).all(axis=2)
        for (at, site, _, key), own, known in zip(batch, drafts, has_weather, strict=True):
            found[at] = site.prepared = _Prepared(key, own.copy(), known.ravel(), {})
    return [found[at] for at in range(len(jobs))]


def hourly_paths(jobs: Sequence[tuple[NetworkState, View, int]]) -> list[tuple[Paths, BoolArray]]:
    """The network's hourly quantiles for each job, and which of those hours had weather.

    A job is a site, its data, and the first day that is wanted, counted from today; earlier days
    are left zero. There is one forecast for each number of today's hours that had been read.
    """
    prepared = _prepared([job[:2] for job in jobs])
    found, wanted = {}, []
    for at, ((site, view, first), own) in enumerate(zip(jobs, prepared, strict=True)):
        today = view.days.load[site.today - view.days.first]
        key = today.tobytes(), view.hours_known.tobytes(), first
        if paths := own.latest.get(key):
            found[at] = paths
        else:
            wanted.append((at, site, view, first, own, key))
    rows = [
        (site, view, own.drafts, int(known), lead)
        for _, site, view, first, own, _ in wanted
        for known in view.hours_known
        for lead in range(first, len(own.drafts))
    ]
    knots, done = _quantiles(rows), 0
    for at, site, view, first, own, key in wanted:
        scaled = np.zeros((len(view.hours_known), len(own.drafts), *knots.shape[1:]))
        later = scaled[:, first:]
        count = later.shape[0] * later.shape[1]
        later[:], done = knots[done : done + count].reshape(later.shape), done + count
        load = site.unit * scaled.reshape(len(scaled), -1, knots.shape[-1])
        own.latest.clear()
        own.latest[key] = found[at] = Paths(load[..., MEDIAN], load - load[..., MEDIAN, None])
    return [(found[at], own.has_weather) for at, own in enumerate(prepared)]


def _quantiles(rows: list[tuple[NetworkState, View, FloatArray, int, int]]) -> FloatArray:
    """Run the network's intraday step, for quantiles (rows, 24, LEVELS) in each site's scaled load.

    A row has a site, its data, its packed forecasts from midnight, the number of today's hours that
    were read, and the day to forecast, counted from today.
    """
    found: dict[int, FloatArray] = {}
    for (columns, _), batch in _batches(list(enumerate(rows)), lambda row: (row[1][0].columns, 1)):
        places, chosen = zip(*batch, strict=True)
        sites, views, drafts, known, leads = zip(*chosen, strict=True)
        past, own = _at_midnight(np.array([site.at_midnight for site in sites]), columns)
        both = [
            [days[0] for days in drafts],
            [days[n] for days, n in zip(drafts, leads, strict=True)],
        ]
        of_today, draft = (Draft(*_unpacked(np.array(x), _shapes(columns).draft)) for x in both)
        pairs = zip(sites, views, strict=True)
        load = np.array([view.days.load[site.today - view.days.first] for site, view in pairs])
        load /= np.array([site.unit for site in sites])[:, None]
        seen = ~np.isnan(load) & (np.arange(24) < np.array(known)[:, None])
        today = Today(np.where(seen, load, 0).astype(np.float32), seen.astype(np.float32), of_today)
        net = shipped(sites[0].kind)
        knots = quantiles(net, past, own, today, draft, np.array(leads, np.float32))
        found.update(zip(places, knots, strict=True))
    return np.array([found[at] for at in range(len(rows))])


def _batches(
    jobs: Sequence[_Job], shape: Callable[[_Job], tuple[int, int]]
) -> Iterator[tuple[tuple[int, int], list[_Job]]]:
    """The jobs in batches of one `shape`, which is a number of columns and a number of days.

    Each batch is yielded with its shape, and is small enough for the processor's cache.
    """
    alike: dict[tuple[int, int], list[_Job]] = defaultdict(list)
    for job in jobs:
        alike[shape(job)].append(job)
    for key, listed in alike.items():
        size = max(_ROWS_AT_ONCE // min(key[1], _DAYS_AT_ONCE) ** 0.5, 1)
        for first in range(0, len(listed), int(size)):
            yield key, listed[first : first + int(size)]


class _Shapes(NamedTuple):
    """The shapes of the arrays that one site's packed vectors hold."""

    sums: dict[str, tuple[int, ...]]
    at_midnight: list[tuple[int, ...]]
    draft: list[tuple[int, ...]]


@cache
def _shapes(columns: int) -> _Shapes:
    """Find the shapes for a number of columns, by running the network on a day of nothing."""
    days: IntArray = np.arange(DAYS_BEFORE + 1)[None]
    nothing = np.zeros((*days.shape, WEATHER_CHANNELS + columns, 24))
    calendar = inputs.calendar_features(days, days % 7, nothing[..., 0, 0])
    given = inputs.network_inputs(nothing[:, :, 0], nothing, np.zeros((1, 4), np.float32), calendar)
    made = remember(shipped(), {}, given)
    return _Shapes(
        {name: x.shape[1:] for name, x in made.sums.items()},
        [x.shape[2:] for x in (*made.past, *made.own_errors)],
        [x.shape[1:] for x in made.drafts],
    )


def _packed(arrays: Iterable[FloatArray]) -> FloatArray:
    """Flatten arrays that share their first axis, and join them into one matrix with those rows."""
    return np.concatenate([x.reshape(len(x), -1) for x in arrays], axis=1, dtype=np.float32)


def _unpacked(rows: FloatArray, shapes: Iterable[tuple[int, ...]]) -> list[FloatArray]:
    """The inverse of `_packed`."""
    arrays, start = [], 0
    for shape in shapes:
        size = math.prod(shape)
        arrays.append(rows[:, start : start + size].reshape(-1, *shape))
        start += size
    return arrays


def _at_midnight(rows: FloatArray, columns: int) -> tuple[Past, OwnErrors]:
    """Unpack rows of `NetworkState.at_midnight`, for sites with so many other columns."""
    arrays, count = _unpacked(rows, _shapes(columns).at_midnight), len(Past._fields)
    return Past(*arrays[:count]), OwnErrors(*arrays[count:])
