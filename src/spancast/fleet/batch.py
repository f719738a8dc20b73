"""Take many sites through a fit or an update together, so that a fault stops only its own site.

`Fleet` keeps its sites in memory. A run in a folder opens a batch of them, does the same, and
commits it.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from spancast.arrays import batches_of
from spancast.errors import InputError
from spancast.fleet.handover import Handover, Portfolio, unfitted_contribution
from spancast.fleet.layouts import Layouts
from spancast.fleet.listing import ListedSite
from spancast.fleet.long_table import unshared
from spancast.fleet.refit import Replaced, refit
from spancast.fleet.site_data import SiteData
from spancast.fleet.workers import seldom_collecting
from spancast.forecasting.first_fit import Untrained, period_for
from spancast.forecasting.forecast import Forecast
from spancast.forecasting.forecaster import (
    Forecaster,
    advance_all,
    fit_all,
    predict_all,
    take_data,
    take_first_data,
)
from spancast.intake.delivery import Delivery
from spancast.notes import Note, collected, distinct
from spancast.operation.fleet_state import FleetState
from spancast.options import seconds
from spancast.readings.reader import as_readings
from spancast.readings.table.raw import Table, stack
from spancast.readings.time.roles import find_roles

_SITES_AT_ONCE = 512
"""More would cost memory and save no time."""
_MOST_WAITING_ROWS = 20_000
"""Two weeks of one-minute readings, which are enough for any first fit."""


@dataclass
class LiveSite:
    """One site of a fleet: its model, and what became of its last fit or update."""

    listed: ListedSite
    model: Forecaster | None = None
    replaced: Replaced | None = None
    """The record of a saved model whose settings have changed, until the site is fitted again."""
    waiting: Table | None = None
    """The rows of a new site that could not be fitted yet. The next ones are added to them."""
    waiting_plans: list[Table] = field(default_factory=list)
    """The plans that it was given meanwhile, in the order in which they came."""
    action: str = "updated"
    """fitted, refitted or updated."""
    fault: Exception | None = None
    notes: list[Note] = field(default_factory=list)
    forecast: Forecast | None = None
    handover: Handover | None = None
    """What the site last gave to its groups."""
    what_if: Any = None
    """The weather that `forecast` assumes, if that is not the model's own."""

    def start_with(self, model: Forecaster, action: str) -> None:
        """Take a model that has just been fitted."""
        model.attachment["listing"] = self.listed.listing()
        FleetState.of(model.attachment, model.site.history).attach_to(model)
        self.model, self.action = model, action
        self.replaced, self.waiting, self.handover = None, None, None
        self.waiting_plans = []

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """A block whose notes and whose exception, if any, are kept as this site's."""
        with collected() as notes:
            try:
                yield
            except Exception as fault:
                self.fault = fault
        self.notes = distinct(self.notes, notes) if notes else self.notes


@seldom_collecting()
def take(work: Sequence[tuple[LiveSite, SiteData]], issued: Any, **more: Any) -> None:
    """Fit the sites that have no model, and update the others. `more` goes to each update.

    Each site's data is checked by itself. The sites then learn and forecast together.
    """
    for own in batches_of(work, _SITES_AT_ONCE):
        fits, updates, layouts = list[Any](), list[Any](), Layouts()
        for site, data in own:
            site.fault, site.notes, site.forecast = data.fault, [], None
            if site.fault:
                continue
            with site.guarded():
                if site.model:
                    until = _take_news(site.model, data, layouts, issued, more)
                    site.action = "updated"
                    updates.append((site, site.model, until))
                elif started := _take_first(site, data, issued):
                    fits.append((site, *started))
        for together, ready in ((fit_all, fits), (advance_all, updates)):
            faults = together([one[1] for one in ready], [one[2] for one in ready])
            for (site, *_), fault in zip(ready, faults, strict=True):
                site.fault = fault
        for site, model, _ in fits:
            if not site.fault:
                site.start_with(model, "fitted")


@seldom_collecting()
def issue(sites: Sequence[LiveSite], issued: Any) -> None:
    """Give each site that has not failed its forecast."""
    ready = [(site, site.model) for site in sites if site.model and not site.fault]
    for own in batches_of(ready, _SITES_AT_ONCE):
        for (site, _), made in zip(own, predict_all([m for _, m in own], issued), strict=True):
            if isinstance(made, Exception):
                site.fault = made
            else:
                site.forecast, made.notes = made, distinct(made.notes, site.notes)


def join_portfolios(
    all_data: Sequence[SiteData],
    portfolios: Sequence[Portfolio],
    period_of: Callable[[str], str | None],
) -> None:
    """Give each portfolio's sites their roles, and its new ones one period, so that they add up.

    By itself a site with a threshold takes its readings' step. Here they take the period of a
    member that has a model, which `period_of` gives, or else the longest of their steps.
    """
    by_name = {one.site.name: one for one in all_data}
    for portfolio in portfolios:
        own = [by_name[name] for name in portfolio.roles if name in by_name]
        for one in own:
            one.role = portfolio.roles[one.site.name]
        settings = [*(one.site.settings for one in own), *(g.options for g in portfolio.groups)]
        has_threshold = any({"threshold", "threshold_low"} & given.keys() for given in settings)
        if portfolio.groups and has_threshold:
            stated = (one.site.settings.get("period") for one in own)
            period = next(filter(None, chain(stated, map(period_of, portfolio.roles))), None)
            period = period or max(filter(None, map(_own_period, own)), key=seconds, default=None)
            for one in own:
                one.period = period


def _own_period(data: SiteData) -> str | None:
    with suppress(InputError, OSError), collected():
        return period_for(_first_readings(data.site.forecaster(), data.readings).durations)
    return None


def _first_readings(model: Forecaster, source: Any) -> Delivery:
    kind = model.options.kind
    return Delivery.of(as_readings(unshared(source), model.read_options, kind=kind))


def _take_news(
    model: Forecaster, data: SiteData, layouts: Layouts, issued: Any, more: dict[str, Any]
) -> int:
    """Give a model its new data. Returns the moment up to which it may then run."""
    listed, readings = data.site, data.readings
    if readings is not None:
        if not (data.is_own_file or model.read_options.where):
            # A site with files of its own gets its rows of a long table without their id.
            ids = [at for at in map(readings[0].find, listed.id_columns) if at is not None]
            readings = [readings[0].without(ids[0])]
        readings = layouts.read(model.site, readings)
    if data.is_own_file or "filed" not in model.attachment:
        state = FleetState.of(model.attachment, model.site.history)
        if data.is_own_file and isinstance(readings, Delivery):
            readings = state.take_filed(readings, model.site.history)
        state.attach_to(model)
    if data.is_own_file:
        more = {"blend": listed.blend, "accept": listed.settings.get("accept")} | more
    # Most sites get an empty list of plans at every run, and have none that it could cancel.
    is_idle = data.plans and not len(data.plans[0]) and not model.site.history.plans
    weather, plans = unshared(data.weather), None if is_idle else unshared(data.plans)
    # A site that joined by its readings alone has had no chance to be fitted with weather.
    return take_data(
        model, readings, weather, issued=issued, plans=plans, may_add_weather=True, **more
    )


def _take_first(site: LiveSite, data: SiteData, issued: Any) -> tuple[Forecaster, Untrained] | None:
    """Read a new site's data, and return its model with what that needs to be trained.

    A site whose settings changed is fitted at once, and gives None. If the rows are too few, the
    error is raised, but they wait for more and stand in for the site in its groups.
    """
    listed, model, source = site.listed, site.listed.forecaster(data.period), data.readings
    if listed.is_in_table and not site.replaced:
        rows = _with_waiting(site.waiting, source and source[0], model)
        site.waiting = rows and rows.take(np.arange(len(rows))[-_MOST_WAITING_ROWS:])
        source = rows and [rows]
    weather, plans = unshared(data.weather), unshared(data.plans)
    earlier = [unshared([table]) for table in site.waiting_plans]
    if plans and (len(plans[0]) or site.waiting_plans):
        site.waiting_plans = [one for one in site.waiting_plans if not one.equals(plans[0])] + plans
    if source is None and not (site.replaced or model.options.capacity):
        if listed.is_in_table:
            raise InputError(f"No row has {model.read_options.where[0]}. Check the name.")
        raise InputError(f'{listed.place} names no readings. Add file = "{listed.name}.csv".')
    if site.replaced:
        refit(model, unshared(source), weather, plans, issued, site.replaced)
        site.start_with(model, "refitted")
        return None
    try:
        given = {"issued": issued, "plans": plans, "waiting_plans": earlier}
        return model, take_first_data(model, unshared(source), weather, **given)
    except InputError:
        with suppress(InputError, OSError), collected():
            if source is not None:
                readings = _first_readings(model, source)
                site.handover = Handover(unfitted_contribution(model.options, readings))
        raise


def _with_waiting(waiting: Table | None, new: Table | None, model: Forecaster) -> Table | None:
    """The earlier rows and the new ones. A new row takes the place of an old one of its time."""
    if not waiting or not new or waiting.names != new.names:
        return new or waiting
    both = stack([waiting, new])
    times = [both.columns[at] for at in find_roles(both, model.read_options.time_column).columns]
    stamps = list(zip(*(column.tolist() for column in times), strict=True))
    newer = set(stamps[len(waiting) :])
    kept = [at >= len(waiting) or stamp not in newer for at, stamp in enumerate(stamps)]
    joined = both.take(np.array(kept))
    return replace(joined, log=new.log, places=np.arange(len(joined)), unfinished={})
